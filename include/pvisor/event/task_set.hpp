#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// Owns objects that end by themselves. None is destroyed inside its own callback.
template <typename Member>
class TaskSet {
 public:
  explicit TaskSet(Reactor& reactor) : reactor_(reactor) {}

  /// Constructs a member from `args` and, last, the callback with which it leaves.
  template <typename Made = Member, typename... Args>
  Made& add(Args&&... args) {
    const std::uint64_t id = next_id_++;
    auto member = std::make_unique<Made>(std::forward<Args>(args)..., Callback([this, id] { retire(id); }));
    Made& added = *member;
    members_.emplace(id, std::move(member));
    return added;
  }

  template <typename Visit>
  void for_each(Visit visit) {
    for (auto& entry : members_) visit(*entry.second);
  }
  std::size_t size() const { return members_.size(); }
  void clear() { members_.clear(); }

 private:
  void retire(std::uint64_t id) {
    reactor_.post(lifetime_.guard([this, id] { members_.extract(id); }));
  }

  Reactor& reactor_;
  std::unordered_map<std::uint64_t, std::unique_ptr<Member>> members_;
  std::uint64_t next_id_ = 0;
  Lifetime lifetime_;
};

}  // namespace pvisor
