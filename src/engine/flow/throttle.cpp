#include "pvisor/engine/flow/throttle.hpp"

namespace pvisor::engine {

void Throttle::add(Pacer& pacer) {
  if (std::ranges::find(pacers_, &pacer) != pacers_.end()) return;
  settle(0);
  pacers_.push_back(&pacer);
}

std::size_t Throttle::admit(std::size_t wanted, bool indivisible) {
  const Instant now = Clock::now();
  if (booked_ == 0) {
    booked_ = wanted;
    for (const Pacer* pacer : pacers_) booked_ = indivisible ? wanted : std::min(booked_, pacer->slice());
    turn_ = now;
    for (Pacer* pacer : pacers_) turn_ = std::max(turn_, now + pacer->reserve(booked_, now));
  }
  if (now < turn_) return 0;
  return indivisible ? wanted : std::min(wanted, booked_);
}

void Throttle::settle(std::size_t used) {
  for (Pacer* pacer : pacers_) pacer->refund(booked_ - std::min(used, booked_));
  booked_ = 0;
}

bool Throttle::wait(const Callback& callback) {
  if (booked_ == 0) return false;
  timer_.start(turn_ - Clock::now(), callback);
  return true;
}

}  // namespace pvisor::engine
