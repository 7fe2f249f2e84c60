#include "pvisor/engine/dns/dns_stream.hpp"

#include "pvisor/stream/memory_stream.hpp"
#include "pvisor/stream/pump.hpp"

namespace pvisor::engine {
namespace {

class DnsConnection final : public Operation, MemoryStream::Peer, Pump::Observer, FlowTable::Member {
 public:
  DnsConnection(FlowContext& context, Nameserver& nameserver, Stream& client, Callback done)
      : Member(context.flows),
        nameserver_(nameserver),
        done_(std::move(done)),
        stream_(context.budget, *this),
        pump_(context.reactor, client, stream_, *this, context.limits.delivery_stall) {
    context.flows.finishing() ? on_workload_exit() : pump_.advance();
  }

 private:
  static constexpr std::size_t length_size = 2;
  static constexpr std::size_t largest_query = 2048;

  std::size_t on_data(Bytes data) override {
    Reader input(data);
    while (!input.empty() && !answering_ && stream_.output.empty()) {
      query_.append(input.take(std::min(missing(), input.rest().size())));
      if (missing() > largest_query || (missing() == 0 && !answer())) {
        pump_.close(false);
        break;
      }
    }
    return data.size() - input.rest().size();
  }

  /// Of the length, or else of the query.
  std::size_t missing() const {
    return length_size + (query_.size() < length_size ? 0 : Reader(query_.front()).u16()) - query_.size();
  }

  bool answer() {
    answering_ = true;
    return nameserver_.answer(std::exchange(query_, {}).front().subspan(length_size), false,
                              lifetime_.guard([this](Bytes reply) {
                                answering_ = false;
                                stream_.output.append(Writer().u16(reply.size()).bytes(reply).take());
                                if (client_finished_) stream_.finish();
                                stream_.flush();
                              }));
  }

  void on_finished() override {
    client_finished_ = true;
    if (!answering_) stream_.finish();
  }

  void on_sent() override { stream_.flush(); }
  void on_ended(Pump::Outcome /*outcome*/) override { done_(); }
  void on_workload_exit() override { pump_.close(false); }

  Nameserver& nameserver_;
  Callback done_;
  ByteQueue query_;
  bool answering_ = false;
  bool client_finished_ = false;
  MemoryStream stream_;
  Pump pump_;
  Lifetime lifetime_;
};

}  // namespace

Service make_dns_service(FlowContext& context, Nameserver& nameserver) {
  return [&context, &nameserver](Stream& client, const Endpoint& /*dialled*/, Callback done) -> Pending {
    return std::make_unique<DnsConnection>(context, nameserver, client, std::move(done));
  };
}

}  // namespace pvisor::engine
