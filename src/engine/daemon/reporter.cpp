#include "reporter.hpp"

#include "pvisor/record/pcap.hpp"

namespace pvisor::engine {

using control::Kind;

Reporter::Reporter(Reactor& reactor, Channel& channel, const control::RunSpec& spec,
                   std::function<void(const record::Event&)> on_event)
    : channel_(channel),
      ledger_(spec.run_id, spec.limits, {[this] { report_soon(); }, std::move(on_event)}),
      capture_room_(spec.limits.capture_bytes),
      next_report_(reactor) {}

void Reporter::report_soon() {
  if (next_report_.running()) return;
  next_report_.start(std::chrono::milliseconds(100), [this] {
    if (channel_.unsent() == 0) return report();
    channel_.when_sent([this] { report(); });
  });
}

void Reporter::report() {
  constexpr std::size_t batch = std::size_t{1} << 20;
  const std::string lines = ledger_.take_lines();
  for (std::string_view rest = lines; !rest.empty();) {
    const std::size_t size = std::min(rest.find('\n', batch), rest.size() - 1) + 1;
    channel_.send(Kind::events, rest.substr(0, size));
    rest.remove_prefix(size);
  }
  if (!packets_.empty()) channel_.send(Kind::packets, std::exchange(packets_, {}));
  channel_.send(Kind::metrics, control::encode(ledger_.take_report()));
  next_report_.cancel();
}

void Reporter::capture_call(const std::string& line) {
  if (line.size() > std::min(capture_room_, Channel::largest_body) || channel_.unsent() > largest_backlog) {
    ++ledger_.counters().captures_dropped;
    return;
  }
  capture_room_ -= line.size();
  channel_.send(Kind::captures, line);
}

void Reporter::capture_packet(Bytes head, Bytes rest) {
  if (channel_.unsent() > largest_backlog) {
    ++ledger_.counters().captures_dropped;
    return;
  }
  record::append_pcap_record(packets_, std::chrono::system_clock::now().time_since_epoch(), head, rest);
  if (packets_.size() > turn_size) channel_.send(Kind::packets, std::exchange(packets_, {}));
  report_soon();
}

}  // namespace pvisor::engine
