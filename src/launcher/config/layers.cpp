#include "pvisor/launcher/config/layers.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pvisor/launcher/config/document.hpp"
#include "pvisor/os/places.hpp"
#include "values.hpp"

namespace pvisor::launcher {
namespace {

enum class DefaultAction : std::uint8_t { allow, deny };
constexpr auto names_of(DefaultAction /*tag*/) { return spellings("allow", "deny"); }

/// Where each user has a group to themselves, the umask leaves new files writable by it.
bool is_own_group(gid_t id) {
  const passwd* user = getpwuid(geteuid());
  const group* named = getgrgid(id);
  return geteuid() != 0 && user != nullptr && named != nullptr &&
         std::string_view(user->pw_name) == named->gr_name && named->gr_mem[0] == nullptr;
}

void check_ownership(const Fd& opened, const Path& file) {
  struct stat status {};
  check(fstat(opened.get(), &status), "examine {}", file.native());
  if (!S_ISREG(status.st_mode))
    throw failure("{} is not a plain file", file.native()).with_remedy("replace or remove it");
  if ((status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && !is_own_group(status.st_gid))) {
    throw failure("others can write the policy file {}", file.native())
        .with_remedy("run `chmod go-w {}`", shell_quote(file.native()));
  }
  // In a user namespace root's files seem to be nobody's, like the root folder itself.
  struct stat root {};
  stat("/", &root);
  if (status.st_uid != geteuid() && status.st_uid != 0 && status.st_uid != root.st_uid) {
    throw failure("the policy file {} belongs to another user, who can write it", file.native())
        .with_remedy("make it yours or root's");
  }
}

/// There may well be no such file, but a run can't start without knowing.
Error unsearchable(const Path& file) {
  Path folder = file;
  while (access(folder.c_str(), F_OK) < 0) folder = folder.parent_path();
  const Error error = failure("you may not look into {}, which could hold a policy file", folder.native());
  if (!is_within(file, places::user_config()))
    return error.with_remedy("run from another folder, or give yourself access with chmod");
  return error.with_remedy("set {} to a folder of your own",
                           places::variable("XDG_CONFIG_HOME") ? "XDG_CONFIG_HOME" : "HOME");
}

policy::Layer read_layer(const Document& document, const Path& file) {
  policy::Layer layer{.file = file};
  if (const toml::node* secrets = document.root().get("secrets"))
    throw failure("{}: a policy file cannot define a secret", document.place(*secrets))
        .with_remedy("use --secret, or a file that you name with --config");
  const toml::node* network =
      document.table(document.root(), "a policy file", spellings("network")).get("network");
  if (network == nullptr) return layer;
  const toml::table& fields =
      document.table(*network, "[network]", spellings("default_action", "allow", "deny", "limits"));
  if (const toml::node* action = fields.get("default_action")) {
    const std::string text = document.text(*action, "default_action");
    if (document.at(*action, [&] { return parse_choice<DefaultAction>(text); }) == DefaultAction::allow)
      layer.mode = policy::Mode::unrestricted;
  }
  for (const toml::node& rule : document.array(fields.get("allow"), "allow"))
    layer.allow.push_back(document.rule(rule, "allow"));
  for (const toml::node& rule : document.array(fields.get("deny"), "deny"))
    layer.deny.push_back(document.rule(rule, "deny"));
  for (const toml::node& limit : document.array(fields.get("limits"), "limits"))
    layer.limits.push_back(document.limit(limit));
  return layer;
}

}  // namespace

std::vector<Path> workspace_folders(const Path& workspace) {
  std::vector<Path> folders;
  // Up to the outermost repository: a workload could make an inner one, to hide the files above it.
  std::size_t count = 1;
  for (Path folder = workspace;; folder = folder.parent_path()) {
    folders.push_back(folder);
    if (access((folder / ".git").c_str(), F_OK) == 0) count = folders.size();
    if (!folder.has_relative_path()) break;
  }
  folders.resize(count);
  return folders;
}

std::vector<Path> layer_files(const Path& workspace) {
  std::vector<Path> files{"/etc/pvisor/policy.toml", places::user_config() / "pvisor/policy.toml"};
  for (const Path& folder : workspace_folders(workspace)) files.push_back(folder / ".pvisor/policy.toml");
  return files;
}

std::vector<policy::Layer> load_layers(const Path& workspace) {
  std::vector<policy::Layer> layers;
  for (const Path& file : layer_files(workspace)) {
    const Fd opened(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!opened && (errno == ENOENT || errno == ENOTDIR)) {
      if (std::error_code none; !std::filesystem::is_symlink(file, none)) continue;
      throw failure("the policy file {} is a link to nothing", file.native())
          .with_remedy("mend or remove it");
    }
    if (!opened && errno == EACCES && access(file.c_str(), F_OK) < 0) throw unsearchable(file);
    check(opened.get(), "open the policy file {}", file.native());
    check_ownership(opened, file);
    layers.push_back(read_layer(Document(file, read_all(opened.get(), file, Document::largest)), file));
  }
  return layers;
}

}  // namespace pvisor::launcher
