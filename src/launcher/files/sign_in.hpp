#pragma once

#include <map>

#include "pvisor/base/clock.hpp"
#include "pvisor/launcher/presets/presets.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {

/// A tool's sign-in file, and the workload's copy of it.
struct SignIn {
  std::string preset;
  SignInFile keys;
  std::string real;
  std::string copy;
  std::string at_start;
  std::string written_back;  ///< The copy, when its keys were last written back.
};

/// A refresh makes the old token useless, so the new one goes to the user's file at once. Nothing else does
/// but the keys that the preset lists.
class SignInKeeper {
 public:
  explicit SignInKeeper(std::vector<SignIn>& files) : files_(files) {}

  /// Returns whether it wrote anything.
  bool write_back();
  /// After the run. Takes the copies away, and leaves what is to be held below `folder`, at its whole path.
  void finish(const Path& folder);

 private:
  struct Undo {
    Instant time;
    std::string preset;
    std::string real;
    std::string content;
  };

  bool has_other_account(const std::string& preset) const;

  std::vector<SignIn>& files_;
  std::map<std::string, tree::Stamp> seen_;
  /// Newest first. A tool may save another account's tokens just before it saves the account.
  std::vector<Undo> undo_;
};

}  // namespace pvisor::launcher
