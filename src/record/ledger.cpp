#include "pvisor/record/ledger.hpp"

#include "pvisor/base/clock.hpp"

namespace pvisor::record {
namespace {

bool spend(std::size_t& room) {
  if (room == 0) return false;
  --room;
  return true;
}

}  // namespace

Ledger::Ledger(std::string run_id, const Limits& limits, Observer observer)
    : run_id_(std::move(run_id)), room_(limits), observer_(std::move(observer)) {}

Counters& Ledger::counters() {
  if (!std::exchange(has_news_, true)) observer_.on_news();
  return metrics_.counters;
}

void Ledger::touch(TargetStats* target) {
  if (target != nullptr) changed_.insert(target);
}

TargetStats* Ledger::target_for(const Event& event) {
  const std::string request = event.method.empty() ? "" : event.target();
  TargetStats::Key key{event.host, event.port, event.transport, request};
  auto entry = metrics_.targets.find(key);
  if (entry == metrics_.targets.end()) {
    if (!spend(event.verdict == Event::Outcome::denied ? room_.denied_targets : room_.allowed_targets)) {
      ++counters().targets_dropped;
      return nullptr;
    }
    entry =
        metrics_.targets.emplace(std::move(key), TargetStats{event.host, event.port, event.transport}).first;
    entry->second.request = request;
  }
  touch(&entry->second);
  return &entry->second;
}

TargetStats* Ledger::count(const Event& event) {
  const bool denied = event.verdict == Event::Outcome::denied;
  const bool failed = event.verdict == Event::Outcome::failed;
  const bool allowed_flow = !denied && event.kind == Event::Kind::connect;
  if (!denied && !failed && !allowed_flow) return nullptr;

  Counters& totals = counters();
  totals.policy_allowed += allowed_flow ? 1 : 0;
  totals.policy_denied += denied ? 1 : 0;
  totals.unforeseen_denials += denied && !event.foreseen ? 1 : 0;
  totals.failures += failed ? 1 : 0;

  TargetStats* target = target_for(event);
  if (target == nullptr) return nullptr;
  target->allowed += allowed_flow ? 1 : 0;
  target->by_gateway += allowed_flow && event.by_gateway ? 1 : 0;
  target->address_hidden |= event.address_hidden;
  target->failures += failed ? 1 : 0;
  target->tls_failed |= failed && event.kind == Event::Kind::request;
  target->parent_failed |= event.by_parent;
  if (!event.address_of.empty()) target->address_of = event.address_of;
  if (!event.error.empty()) target->error = event.error;
  if (denied) {
    ++target->denied;
    ++target->reasons[std::string(name_of(*event.reason))];
    target->source = event.source;
    target->denied_by = event.rule;
    target->denied_by_layer = event.by_layer;
  }
  return target;
}

void Ledger::record_decision(Event event) {
  count(event);
  const bool denied = event.verdict == Event::Outcome::denied;
  append(std::move(event), denied ? room_.denial_events : room_.other_events);
}

void Ledger::log(Event event) {
  std::size_t unlimited = 1;  // A change of policy comes from the user, and is always kept.
  const bool from_user = event.kind == Event::Kind::policy;
  append(std::move(event), from_user ? unlimited : room_.other_events);
}

void Ledger::append(Event event, std::size_t& room) {
  Counters& totals = counters();
  if (!spend(room)) {
    ++totals.events_dropped;
    return;
  }
  event.time_unix_ms = unix_ms();
  lines_ += event.to_line(run_id_);
  observer_.on_event(event);
}

Metrics Ledger::take_report() {
  Metrics report{.counters = metrics_.counters};
  for (const TargetStats* target : changed_) report.targets.emplace(target->key(), *target);
  changed_.clear();
  has_news_ = false;
  return report;
}

void Ledger::conclude() {
  const std::uint64_t dropped = metrics_.counters.events_dropped;
  if (dropped == 0) return;
  lines_ += Event{.kind = Event::Kind::dropped, .count = dropped, .time_unix_ms = unix_ms()}.to_line(run_id_);
}

Ledger::Account::Account(Ledger& ledger, Event opened, bool private_address)
    : ledger_(ledger), close_(std::move(opened)), target_(ledger.count(close_)) {
  close_.flow = ++ledger.flows_;
  ledger.append(close_, ledger.room_.flow_events);
  close_.kind = Event::Kind::close;
  Counters& totals = ledger.counters();
  if (close_.transport == policy::Transport::udp) {
    ++totals.udp_sessions_opened;
  } else {
    ++totals.tcp_flows_opened;
    totals.peak_tcp_flows = std::max(totals.peak_tcp_flows, ++totals.active_tcp_flows);
  }
  if (target_ == nullptr) return;
  ++target_->active;
  target_->private_address |= private_address;
}

Ledger::Account::~Account() {
  if (close_.transport != policy::Transport::udp) --ledger_.counters().active_tcp_flows;
  if (target_ != nullptr) --target_->active;
  ledger_.touch(target_);
  const bool denied = close_.verdict == Event::Outcome::denied;
  ledger_.append(std::move(close_), denied ? ledger_.room_.denial_events : ledger_.room_.flow_events);
}

void Ledger::Account::count_sent(std::size_t bytes) {
  close_.bytes_guest_to_host += bytes;
  ledger_.counters().bytes_guest_to_host += bytes;
  if (target_ != nullptr) target_->bytes_guest_to_host += bytes;
  ledger_.touch(target_);
}

void Ledger::Account::count_received(std::size_t bytes) {
  close_.bytes_host_to_guest += bytes;
  ledger_.counters().bytes_host_to_guest += bytes;
  if (target_ != nullptr) target_->bytes_host_to_guest += bytes;
  ledger_.touch(target_);
}

void Ledger::Account::note_mismatch() { close_.with({Reason::name_mismatch}); }

void Ledger::Account::note_parent_failure(std::string error) {
  ++ledger_.counters().failures;
  close_.error = std::move(error);
  if (target_ == nullptr) return;
  ++target_->failures;
  target_->parent_failed = true;
  target_->error = close_.error;
  ledger_.touch(target_);
}

void Ledger::Account::note_cut(const policy::Verdict& verdict) { ledger_.count(close_.with(verdict)); }

}  // namespace pvisor::record
