#include "pvisor/launcher/plan/guarded_files.hpp"

#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/layers.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;

constexpr auto in_home = spellings(
    // Shells and sessions.
    ".profile", ".bashrc", ".bashrc.d", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
    ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".cshrc", ".tcshrc", ".login", ".kshrc",
    ".pam_environment", ".xprofile", ".xinitrc", ".xsession", ".xsessionrc", ".local/share/systemd",
    // git and ssh. known_hosts stays writable.
    ".gitconfig", ".ssh/config", ".ssh/config.d", ".ssh/rc", ".ssh/environment", ".ssh/authorized_keys",
    ".ssh/authorized_keys2",
    // Package managers.
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip", ".pypirc", ".condarc", ".cargo/config",
    ".cargo/config.toml", ".cargo/env", ".gemrc", ".bundle/config", ".m2/settings.xml", ".gradle/init.gradle",
    ".gradle/init.d", ".gradle/gradle.properties", ".docker/config.json");

constexpr auto in_user_config =
    spellings("fish/config.fish", "fish/conf.d", "fish/functions", "autostart", "systemd", "environment.d",
              "git", "pip", "uv", "pypoetry/config.toml", "pnpm/rc", "go/env", "containers");

/// Each names a file that a shell or a CI runner reads after this run.
constexpr std::array in_variables{"BASH_ENV",
                                  "ENV",
                                  "GITHUB_ENV",
                                  "GITHUB_PATH",
                                  "GITHUB_STATE",
                                  "NPM_CONFIG_USERCONFIG",
                                  "npm_config_userconfig"};

bool is_there(const Path& path) { return access(path.c_str(), F_OK) == 0; }

/// In a linked worktree or a submodule, .git is a file that says where the rest is.
void add_git_hooks(const Path& folder, std::vector<Path>& files) {
  Path git = folder / ".git";
  std::error_code unknown;
  if (fs::is_regular_file(git, unknown)) {
    files.push_back(git);
    const std::string pointer = read_file_if_any(git);
    git = folder / trim(std::string_view(pointer).substr(pointer.find(':') + 1));
    if (fs::is_regular_file(git / "commondir", unknown)) git /= trim(read_file_if_any(git / "commondir"));
  }
  files.push_back(git / "hooks");
}

std::vector<Path> files_that_run_later(const Path& workspace) {
  std::vector<Path> files;
  const Path home = places::home();
  const Path user_config = places::user_config();
  for (const std::string_view name : in_home) files.push_back(home / name);
  for (const std::string_view name : in_user_config) files.push_back(user_config / name);
  if (const auto folder = places::variable("ZDOTDIR")) {
    for (const char* name : {".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout"})
      files.push_back(workspace / *folder / name);
  }
  for (const char* name : in_variables) {
    std::error_code unknown;
    if (const auto path = places::variable(name); path && fs::is_regular_file(*path, unknown))
      files.push_back(workspace / *path);
  }
  for (const Path& folder : workspace_folders(workspace)) add_git_hooks(folder, files);
  return files;
}

/// What the next run will read or execute.
std::vector<Path> own_files(const Settings& settings, const Path& workspace) {
  std::vector<Path> files;
  std::error_code unknown;
  std::ranges::copy_if(settings.files, std::back_inserter(files), [&](const Path& file) {
    return fs::is_regular_file(file, unknown) && !is_within(file, "/dev") && !is_within(file, "/proc");
  });
  for (const Path& layer : layer_files(workspace)) {
    files.push_back(layer.parent_path());
    if (fs::is_symlink(layer, unknown)) files.push_back(layer);
  }
  for (const char* name : {"bin/pvisor", "bin/pvisord", "lib/pvisor", "share/pvisor"})
    files.push_back(places::installed(name));
  return files;
}

std::vector<Path> own_folders() {
  std::vector<Path> folders{places::cache()};
  if (const auto socket = places::control_socket()) folders.push_back(socket->parent_path());
  std::erase_if(folders, [](const Path& folder) {
    try {
      make_private_directories(folder);
      return false;
    } catch (const Error&) {
      return true;  // Then neither can the workload.
    }
  });
  return folders;
}

std::vector<Path> existing(const std::vector<Path>& paths, std::string_view flag) {
  for (const Path& path : paths) {
    if (!is_there(path))
      throw failure("{} {}: {}", flag, path.native(), error_text(errno))
          .with_remedy("name a file or folder that is there");
  }
  if (std::ranges::any_of(paths, [](const Path& path) { return fs::canonical(path) == "/"; })) {
    throw failure("{} cannot take the root folder", flag)
        .with_remedy("name folders in it, or use --vm, whose root is read-only");
  }
  return paths;
}

}  // namespace

control::FilePlan plan_guarded_files(const Settings& settings, const Path& workspace) {
  control::FilePlan plan{.staging_dir = places::runs(),
                         .hidden = own_folders(),
                         .writable = existing(settings.writable, "--writable")};
  make_private_directories(plan.staging_dir);
  for (const Path& path : existing(settings.hide, "--hide")) plan.hidden.push_back(path);
  for (const Path& folder : plan.hidden) {
    if (is_within(workspace, fs::canonical(folder)))
      throw failure("{} is hidden from the workload, and holds the current directory", folder.native())
          .with_remedy("run from another");
  }
  if (is_within(workspace, fs::canonical(plan.staging_dir)))
    throw failure("{} holds the records and the current directory", plan.staging_dir.native())
        .with_remedy("set PVISOR_RUN_HOME to a folder of its own");

  // --writable lifts the defaults below it too, but pvisor's own files only by name.
  const auto is_lifted = [&](const Path& path) {
    return std::ranges::any_of(plan.writable, [&](const Path& lifted) {
      return is_within(path, lifted) || is_within(fs::canonical(path), fs::canonical(lifted));
    });
  };
  for (const Path& path : files_that_run_later(workspace)) {
    if (is_there(path) && !is_lifted(path)) plan.read_only.push_back(path);
  }
  std::ranges::copy_if(own_files(settings, workspace), std::back_inserter(plan.read_only), is_there);
  // A link that an earlier workload left could lead anywhere.
  std::erase_if(plan.read_only, [&](const Path& path) {
    const Path real = fs::canonical(path);
    return real == "/" || is_within(real, "/proc") || is_within(real, "/dev/fd");
  });
  for (const Path& path : existing(settings.protect, "--protect")) plan.read_only.push_back(path);
  return plan;
}

}  // namespace pvisor::launcher
