#include "pvisor/record/event.hpp"

#include <iterator>

#include "pvisor/base/json.hpp"

namespace pvisor::record {
namespace {

/// Writes one flat object. Two lines go out for every flow, and building a Json tree for each would cost more
/// than the flow's handshake.
class Line {
 public:
  Line() { text_.reserve(384); }

  void number(std::string_view key, std::uint64_t value) { begin(key) += std::to_string(value); }
  void word(std::string_view key, std::string_view value) { begin(key).append("\"").append(value) += '"'; }
  void literal(std::string_view key, std::string_view value) { begin(key) += value; }
  void text(std::string_view key, const std::string& value) {
    const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (value.empty()) return literal(key, "null");
    if (std::all_of(value.begin(), value.end(), plain)) return word(key, value);
    literal(key, to_text(value));
  }
  std::string finish() { return std::move(text_ += "}\n"); }

 private:
  std::string& begin(std::string_view key) {
    return text_.append(text_.empty() ? "{\"" : ",\"").append(key).append("\":");
  }

  std::string text_;
};

template <typename Value>
void read(const Json& json, const char* key, Value& into) {
  const auto found = json.find(key);
  if (found != json.end() && !found->is_null()) found->get_to(into);
}

}  // namespace

Event Event::about(const policy::Destination& destination, Kind kind) {
  return {kind, destination.host.to_string(), destination.port, destination.transport};
}

Event& Event::with(const policy::Verdict& decided) {
  verdict = decided.allowed() ? Outcome::allowed : Outcome::denied;
  reason = decided.denial;
  rule = decided.rule;
  foreseen = !decided.allowed() && decided.by_rule;
  by_layer = decided.by_layer || (foreseen && reason == Reason::name_mismatch);
  return *this;
}

std::string Event::to_line(std::string_view run_id) const {
  Line line;
  line.number("time_unix_ms", static_cast<std::uint64_t>(time_unix_ms));
  line.text("run_id", std::string(run_id));
  line.word("kind", name_of(kind));
  if (kind == Kind::dropped) {
    line.number("count", count);
    return line.finish();
  }
  line.text("host", host);
  line.literal("port", port == 0 ? "null" : std::to_string(port));
  if (transport) line.word("transport", name_of(*transport));
  line.word("verdict", name_of(verdict));
  line.text("reason", reason ? std::string(name_of(*reason)) : "");
  line.text("rule", rule);
  line.text("address", address);
  if (address_hidden) line.literal("address_hidden", "true");
  if (!error.empty()) line.text("error", error);
  if (!detail.empty()) line.text("detail", detail);
  if (flow != 0) line.number("flow", flow);
  if (kind == Kind::request) {
    line.text("method", method);
    line.text("path", path);
    line.literal("status", status == 0 ? "null" : std::to_string(status));
  }
  if (kind == Kind::close) {
    line.number("bytes_guest_to_host", bytes_guest_to_host);
    line.number("bytes_host_to_guest", bytes_host_to_guest);
  }
  return line.finish();
}

Event Event::parse(std::string_view line) try {
  if (contains(line, '\0'))
    fail("not an event: it holds a NUL");  // The parser would stop there, and be content.
  const Json json = parse_own_json(line);
  Event event;
  json.at("kind").get_to(event.kind);
  read(json, "time_unix_ms", event.time_unix_ms);
  read(json, "host", event.host);
  read(json, "port", event.port);
  read(json, "transport", event.transport);
  read(json, "verdict", event.verdict);
  read(json, "reason", event.reason);
  read(json, "rule", event.rule);
  read(json, "address", event.address);
  read(json, "address_hidden", event.address_hidden);
  read(json, "error", event.error);
  read(json, "detail", event.detail);
  read(json, "flow", event.flow);
  read(json, "bytes_guest_to_host", event.bytes_guest_to_host);
  read(json, "bytes_host_to_guest", event.bytes_host_to_guest);
  read(json, "count", event.count);
  read(json, "method", event.method);
  read(json, "path", event.path);
  read(json, "status", event.status);
  return event;
} catch (const Json::exception& error) {
  fail("not an event: {}", error.what());
}

Event Event::about(const policy::Request& request) {
  constexpr std::size_t longest_path = 1024;
  Event event = about(request.destination, Kind::request);
  event.transport = request.tls ? policy::Transport::https : policy::Transport::http;
  event.method = request.method.substr(0, 32);
  event.path = request.path.substr(0, longest_path);
  return event;
}

std::string Event::target() const {
  const auto parsed = method.empty() ? std::nullopt : policy::Host::parse(host);
  if (!parsed) return policy::spell_target(host, port, transport == policy::Transport::udp);
  return policy::Request{{*parsed, port}, transport != policy::Transport::http, method, path}.to_string();
}

std::string Event::describe() const {
  if (kind == Kind::dropped) return fmt::format("{} more events were not recorded", count);
  std::string text = fmt::format("{:7} {:7} {}", name_of(verdict), name_of(kind), target());
  if (!address.empty()) text += fmt::format(" {} {}", address_hidden ? "via" : "at", address);
  if (kind == Kind::close) {
    text += fmt::format("  {} sent, {} received", format_bytes(bytes_guest_to_host),
                        format_bytes(bytes_host_to_guest));
  }
  if (status != 0) text += fmt::format("  {}", status);
  if (reason) text += fmt::format("  {}", name_of(*reason));
  for (const std::string* note : {&error, &detail}) {
    if (!note->empty()) text += "  " + *note;
  }
  if (!rule.empty() && kind != Kind::close) text += fmt::format("  [{}]", rule);
  return text;
}

}  // namespace pvisor::record
