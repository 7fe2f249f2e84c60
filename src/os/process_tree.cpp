#include "pvisor/os/process_tree.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto id = parse_number(entry.path().filename().native());
    const Fd file(id ? open((entry.path() / "stat").c_str(), O_RDONLY | O_CLOEXEC) : -1);
    std::array<char, 256> start{};
    if (!file || read(file.get(), start.data(), start.size() - 1) <= 0) continue;
    const std::string_view text = start.data();
    const auto fields =
        split(text.substr(text.rfind(')') + 1), " ");  // The name before it may hold anything.
    if (fields.size() > 1) children.emplace(parse_number(fields[1]).value_or(0), *id);
  }
  return children;
}

}  // namespace

void adopt_orphans() { check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the workload's orphans"); }

std::vector<pid_t> descendants() {
  auto children = children_by_parent();
  std::vector<pid_t> found{getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

void kill_descendants(pid_t spared) {
  if (getpid() == 1 && spared == 0) {
    kill(-1, SIGKILL);
    while (wait(nullptr) > 0 || errno == EINTR) continue;
    return;
  }
  // Only children are signalled: until we reap one, its id can't pass to a stranger. Their children then
  // become ours.
  for (bool any = waitpid(-1, nullptr, WNOHANG) >= 0; any;) {
    const auto children = children_by_parent();
    std::vector<pid_t> killed;
    for (auto [child, end] = children.equal_range(getpid()); child != end; ++child) {
      if (child->second != spared && kill(child->second, SIGKILL) == 0) killed.push_back(child->second);
    }
    for (const pid_t child : killed) waitpid(child, nullptr, 0);
    any = !killed.empty();
  }
}

std::string status_field(const std::string& status, std::string_view name) {
  const std::string label = fmt::format("\n{}:", name);
  const std::size_t at = status.find(label);
  if (at == std::string::npos) return {};
  const std::string_view rest = std::string_view(status).substr(at + label.size());
  return std::string(trim(rest.substr(0, rest.find('\n'))));
}

}  // namespace pvisor
