#include "pvisor/engine/inspect/inspector.hpp"

#include "name_reader.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::engine {

bool judge_authority(std::string_view authority, bool tunnel, const ClaimJudge& judge) {
  const std::size_t colon = authority.rfind(':');
  const bool has_port = colon != std::string_view::npos && !authority.ends_with(']');
  Claim claim{.host = authority.substr(0, has_port ? colon : authority.size())};
  const std::string_view digits = has_port ? authority.substr(colon + 1) : "";
  const auto port = digits.empty() ? 0 : parse_number(digits);
  if (!port || *port > 0xffff) return false;
  if (tunnel) claim.tunnel_port = static_cast<std::uint16_t>(*port);
  if (claim.host.starts_with('[') && claim.host.ends_with(']')) {
    claim.host = claim.host.substr(1, claim.host.size() - 2);
  }
  return judge(claim);
}

bool judge_target(std::string_view target, const ClaimJudge& judge) {
  if (target.starts_with('/') || target == "*") return true;
  const std::size_t scheme_end = target.find(':');
  if (scheme_end == std::string_view::npos || target.substr(scheme_end, 3) != "://") return false;
  // No user information is skipped: servers disagree on where it ends, so an "@" makes the name invalid.
  const std::string_view rest = target.substr(scheme_end + 3);
  const std::string scheme = lowercase(target.substr(0, scheme_end));
  return judge_authority(rest.substr(0, rest.find('/')), true, [&](const Claim& claim) {
    const std::uint16_t usual_port = scheme == "https" ? 443 : 80;
    return judge({.host = claim.host,
                  .url_port = claim.tunnel_port.value_or(0) != 0 ? *claim.tunnel_port : usual_port});
  });
}

Inspector::Inspector(ClaimJudge judge) : judge_(std::move(judge)), name_reader_(make_sniffer()) {}
Inspector::~Inspector() = default;

bool Inspector::from_client(Bytes data) {
  ByteString replay;
  while (name_reader_ && !data.empty()) {
    NameReader::Step step = name_reader_->from_client(data, judge_);
    has_met_nameless_ |= name_reader_->has_met_nameless();
    if (step.kind != NameReader::Step::hand_over) return step.kind == NameReader::Step::proceed;
    name_reader_ = std::move(step.next);
    replay = std::move(step.replay);
    data = replay;
  }
  return true;
}

void Inspector::from_server(Bytes data) {
  if (!name_reader_) return;
  NameReader::Step step = name_reader_->from_server(data);
  if (step.kind == NameReader::Step::hand_over) name_reader_ = std::move(step.next);
}

std::size_t Inspector::buffered() const { return name_reader_ ? name_reader_->buffered() : 0; }

}  // namespace pvisor::engine
