#include "pvisor/launcher/plan/file_planner.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {

record::Files describe(const PlannedFiles& planned) {
  record::Files files = planned.record;
  // In the order of FileAccess.
  const std::array lists{&files.writable,  &files.held,      &files.cached, &files.scratch,
                         &files.read_only, &files.read_only, &files.hidden};
  for (const auto& [path, access] : planned.plan.rules)
    lists.at(static_cast<std::size_t>(access))->push_back(path);
  for (const Path& path : planned.secrets) {
    if (planned.plan.masked.contains(path)) files.hidden.push_back(path);
  }
  for (const Path& path : planned.run_later) {
    if (planned.plan.access_at(path) == control::FileAccess::in_place) files.watched.push_back(path);
  }
  return files;
}

}  // namespace pvisor::launcher
