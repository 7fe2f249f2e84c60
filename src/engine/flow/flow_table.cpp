#include "pvisor/engine/flow/flow_table.hpp"

namespace pvisor::engine {

FlowTable::Slot FlowTable::take(std::size_t& count, std::size_t most) {
  return count < most ? Slot(&++count, {this}) : Slot();
}

void FlowTable::Release::operator()(std::size_t* count) const {
  --*count;
  table->check_finished();
}

/// A member may end others, or itself, while it is being told.
void FlowTable::tell(void (Member::*news)()) {
  Members untold;
  untold.swap(members_);
  while (!untold.empty()) {
    Member& member = untold.front();
    members_.splice(members_.end(), untold, untold.begin());
    (member.*news)();
  }
}

void FlowTable::finish(Callback done) {
  finishing_ = true;
  on_finished_ = std::move(done);
  tell(&Member::on_workload_exit);
  check_finished();
}

void FlowTable::check_finished() {
  if (flows_ + clients_ > 0 || !on_finished_) return;
  reactor_.post(lifetime_.guard([this] {
    if (flows_ + clients_ == 0 && on_finished_) std::exchange(on_finished_, nullptr)();
  }));
}

}  // namespace pvisor::engine
