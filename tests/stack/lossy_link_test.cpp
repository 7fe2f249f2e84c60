#include <unistd.h>

#include <random>

#include <gtest/gtest.h>

#include "fakes/fakes.hpp"

namespace pvisor {
namespace {

/// A stream in each direction between a server and a small TCP of our own, over a link that drops, repeats,
/// reorders and splits.
class Transfer {
 public:
  explicit Transfer(unsigned seed)
      : random_(seed),
        loss_(seed % 31),
        upload_(noise()),
        download_(noise()),
        first_(below(2) == 0 ? below(~0U) : ~0U - below(9000)) {}

  testing::AssertionResult run() {
    for (int step = 0; step < 200'000; ++step) {
      if (got_fin_ && server_got_fin_) {
        if (at_guest_ == download_ && at_server_ == upload_) return testing::AssertionSuccess();
        return testing::AssertionFailure() << "the streams differ";
      }
      speak();
      serve();
      if (!listen()) return testing::AssertionFailure() << "reset";
      fake::pass(run_.reactor, std::chrono::milliseconds(100));
    }
    return testing::AssertionFailure()
           << "stuck at " << at_server_.size() << " up and " << at_guest_.size() << " down";
  }

 private:
  std::uint32_t below(std::uint32_t limit) { return static_cast<std::uint32_t>(random_() % limit); }
  std::string noise() {
    std::string text(below(8) == 0 ? below(150'000) : below(12'000), '\0');
    std::ranges::generate(text, [&] { return static_cast<char>(random_()); });
    return text;
  }

  /// What comes out of the bad link when `packets` go in. Some are held back for next time.
  std::vector<ByteString> mangle(std::vector<ByteString> packets, std::vector<ByteString>& held) {
    std::vector<ByteString> passed;
    std::vector<ByteString> late = std::exchange(held, {});
    for (ByteString& packet : packets) {
      if (below(100) < loss_) continue;
      if (below(20) == 0) passed.push_back(packet);
      (below(10) == 0 ? held : passed).push_back(std::move(packet));
    }
    passed.insert(passed.end(), late.begin(), late.end());
    return passed;
  }

  void speak() {
    engine::Segment segment{.route = route_,
                            .sequence = first_ + 1 + acknowledged_,
                            .flags = engine::Segment::ack,
                            .window = static_cast<std::uint16_t>(window_)};
    std::vector<ByteString> packets;
    if (!theirs_)
      packets.push_back(fake::packet_of(
          {.route = route_, .sequence = first_, .flags = engine::Segment::syn, .window = 1000, .mss = 1460}));
    for (std::size_t at = acknowledged_; theirs_ && packets.size() < 6; at += segment.payload.size()) {
      segment.acknowledged = *theirs_ + static_cast<std::uint32_t>(at_guest_.size()) + (got_fin_ ? 1 : 0);
      segment.sequence = first_ + 1 + static_cast<std::uint32_t>(at);
      segment.payload =
          as_bytes(std::string_view(upload_).substr(std::min(at, upload_.size()), 1 + below(1460)));
      if (at + segment.payload.size() == upload_.size()) segment.flags |= engine::Segment::fin;
      packets.push_back(fake::packet_of(segment));
      if (at + segment.payload.size() >= upload_.size()) break;
    }
    for (const ByteString& packet : mangle(std::move(packets), held_outward_)) {
      const ByteString frame = fake::frame_of(packet);
      const std::size_t cut = below(static_cast<std::uint32_t>(frame.size()));
      guest_.send_bytes(Bytes(frame).first(cut));
      guest_.send_bytes(Bytes(frame).subspan(cut));
    }
  }

  void serve() {
    if (!server_ && run_.connector->pending() > 0) server_ = run_.connector->succeed();
    if (!server_) return;
    const ssize_t written =
        send(server_.get(), download_.data() + served_,
             std::min<std::size_t>(download_.size() - served_, below(70'000)), MSG_NOSIGNAL);
    served_ += static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    if (served_ == download_.size()) shutdown(server_.get(), SHUT_WR);
    std::array<char, 20'000> chunk;
    const ssize_t size = read(server_.get(), chunk.data(), 1 + below(chunk.size()));
    if (size > 0) at_server_.append(chunk.data(), static_cast<std::size_t>(size));
    server_got_fin_ |= size == 0;
  }

  bool listen() {
    std::vector<ByteString> packets;
    for (const engine::Ipv4Packet& packet : guest_.packets())
      packets.emplace_back(packet.whole.begin(), packet.whole.end());
    for (const ByteString& packet : mangle(std::move(packets), held_inward_)) {
      const engine::Segment segment = engine::parse_tcp(engine::parse_ipv4(packet).value()).value();
      // There is no TIME_WAIT, so a straggler after the end is answered with a reset.
      if (segment.has(engine::Segment::rst) && !got_fin_) return false;
      if (segment.has(engine::Segment::syn) && !theirs_) theirs_ = segment.sequence + 1;
      if (!theirs_ || segment.has(engine::Segment::syn) || segment.has(engine::Segment::rst)) continue;
      acknowledged_ = std::max(acknowledged_, segment.acknowledged - first_ - 1);
      const std::uint32_t at = segment.sequence - *theirs_;
      std::string& kept = out_of_order_[at];
      if (segment.payload.size() > kept.size()) kept = as_text(segment.payload);
      if (segment.has(engine::Segment::fin)) end_ = at + segment.payload.size();
    }
    for (auto next = out_of_order_.begin(); next != out_of_order_.end() && next->first <= at_guest_.size();
         next = out_of_order_.erase(next)) {
      at_guest_ += next->second.substr(std::min(at_guest_.size() - next->first, next->second.size()));
    }
    got_fin_ = end_ == at_guest_.size();
    return true;
  }

  std::mt19937 random_;
  unsigned loss_;  // In percent.
  std::string upload_;
  std::string download_;
  std::uint32_t first_;
  std::uint32_t window_ = 2000 + below(63'000);
  fake::Run run_{{"11.77.0.10"}};
  fake::Guest guest_{run_};
  engine::Route route_{{guest_network::guest, 40000}, {IpAddress(0x0b4d000a), 80}};
  Fd server_;
  std::vector<ByteString> held_outward_;
  std::vector<ByteString> held_inward_;
  std::optional<std::uint32_t> theirs_;
  std::uint32_t acknowledged_ = 0;
  std::map<std::uint32_t, std::string> out_of_order_;
  std::optional<std::size_t> end_;
  std::size_t served_ = 0;
  std::string at_guest_;
  std::string at_server_;
  bool got_fin_ = false;
  bool server_got_fin_ = false;
};

TEST(LossyLink, AThousandSeededTransfersArriveIntact) {
  for (unsigned seed = 0; seed < 1000; ++seed)
    ASSERT_TRUE(Transfer(seed).run()) << "seed " << seed << ", " << seed % 31 << "% loss";
}

}  // namespace
}  // namespace pvisor
