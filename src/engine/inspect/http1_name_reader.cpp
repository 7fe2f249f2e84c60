#include "name_reader.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/engine/message/http_reader.hpp"

namespace pvisor::engine {
namespace {

/// What a request's response will mean.
enum class Expectation : std::uint8_t { ordinary, no_body, tunnel, upgrade, upgrade_to_http2 };
using Expectations = std::vector<Expectation>;

class Requests final : public HttpReader::Handler {
 public:
  explicit Requests(Expectations& expectations) : expectations_(expectations) {}

  bool read(Bytes data, const ClaimJudge& judge) {
    judge_ = &judge;
    reader.feed(data);
    return !refused_ && reader.fault() == HttpReader::Fault::none;
  }

  HttpReader reader{HttpReader::Side::requests, *this};
  bool tracking = true;  // Whether responses can still be matched to requests.
  bool has_met_nameless = false;

 private:
  static constexpr std::size_t most_unanswered = 1024;

  HttpReader::Next on_head(HttpHead& head) override {
    const bool tunnel = head.method == "CONNECT";
    refused_ = !(tunnel ? judge_authority(head.target, true, *judge_) : judge_target(head.target, *judge_));
    for (const HttpField& field : head.fields) {
      if (field.name.size() != 4 || lowercase(field.name) != "host" || field.value.empty()) continue;
      const bool names_tunnel = tunnel && head.target.starts_with(field.value) &&
                                (head.target == field.value || head.target[field.value.size()] == ':');
      const std::size_t scheme_end =
          head.target.starts_with('/') ? std::string::npos : head.target.find("://");
      const bool names_url = scheme_end != std::string::npos && !contains(field.value, '/') &&
                             head.target.substr(scheme_end + 3).starts_with(field.value + '/');
      refused_ = refused_ || (!names_tunnel && !names_url && !judge_authority(field.value, false, *judge_));
    }
    has_met_nameless |= head.field("Host").value_or("").empty();
    tracking = tracking && expectations_.size() < most_unanswered;
    if (tracking) expectations_.push_back(expectation_of(head));
    return refused_ ? HttpReader::Next::stop : HttpReader::Next::body;
  }

  static Expectation expectation_of(const HttpHead& head) {
    if (head.method == "CONNECT") return Expectation::tunnel;
    if (head.method == "HEAD") return Expectation::no_body;
    const auto protocol = head.field("upgrade");
    if (!protocol) return Expectation::ordinary;
    return lowercase(*protocol).find("h2c") != std::string::npos ? Expectation::upgrade_to_http2
                                                                 : Expectation::upgrade;
  }

  Expectations& expectations_;
  const ClaimJudge* judge_ = nullptr;
  bool refused_ = false;
};

/// Responses are read only to see the server agree to leave HTTP. All of them are, or a client could pass off
/// the body of one as that agreement.
class Responses final : public HttpReader::Handler {
 public:
  explicit Responses(Expectations& expectations) : expectations_(expectations) {}

  HttpReader reader{HttpReader::Side::responses, *this};
  std::optional<Expectation> agreed;
  bool lost = false;

 private:
  HttpReader::Next on_head(HttpHead& head) override {
    lost = expectations_.empty();
    if (lost) return HttpReader::Next::stop;
    const Expectation expected = expectations_.front();
    if (expected == Expectation::tunnel ? head.status / 100 == 2
                                        : expected >= Expectation::upgrade && head.status == 101) {
      agreed = expected;
      return HttpReader::Next::stop;
    }
    if (head.status >= 200) expectations_.erase(expectations_.begin());
    return expected == Expectation::no_body ? HttpReader::Next::no_body : HttpReader::Next::body;
  }

  Expectations& expectations_;
};

class Http1NameReader : public NameReader {
 public:
  Step from_client(Bytes data, const ClaimJudge& judge) override {
    return {!responses_.agreed && requests_.read(data, judge) ? Step::proceed : Step::refuse};
  }

  Step from_server(Bytes data) override {
    // A response that we can't follow is the client's affair. It only means that inspection never stops.
    if (!requests_.tracking || responses_.agreed) return {};
    responses_.reader.feed(data);
    requests_.tracking = !responses_.lost && responses_.reader.fault() == HttpReader::Fault::none;
    if (!responses_.agreed) return {};
    if (responses_.agreed != Expectation::upgrade_to_http2) return {Step::hand_over};
    // A client that has already begun the next protocol could show its reader a false start. It gets no
    // further.
    return requests_.reader.between_messages() ? Step{Step::hand_over, make_sniffer()} : Step{};
  }

  std::size_t buffered() const override { return requests_.reader.buffered() + responses_.reader.buffered(); }
  bool has_met_nameless() const override { return requests_.has_met_nameless; }

 private:
  Expectations expectations_;
  Requests requests_{expectations_};
  Responses responses_{expectations_};
};

}  // namespace

std::unique_ptr<NameReader> make_http1_name_reader() { return std::make_unique<Http1NameReader>(); }

}  // namespace pvisor::engine
