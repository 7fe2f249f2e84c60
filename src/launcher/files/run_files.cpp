#include "pvisor/launcher/files/run_files.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "pvisor/launcher/files/finished.hpp"
#include "pvisor/launcher/plan/secrets.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "stand_ins.hpp"

namespace pvisor::launcher {

using namespace std::chrono_literals;
using control::FileAccess;
using record::FileMode;
using Tool = Renderer::Tool;

struct RunFiles::Live {
  Live(Reactor& reactor, const std::string& run_id, const Path& project)
      : folder(held::folder_for(run_id, project).path),
        caches(std::in_place, held::caches_for(project)),
        next_look(reactor) {}

  Path folder;
  Fd lock = tree::make_folders(folder);
  FileState state;
  std::optional<held::ProjectCaches> caches;
  Guard guard{state.baseline, state.plan, folder};
  SignInKeeper sign_ins{state.sign_ins};
  std::optional<git::RepositoryFinder> finder;
  Instant next_walk;
  bool has_started = false;
  Timer next_look;

  /// The launcher can finish without it.
  void try_to_save() const try { state.save(folder); } catch (const Error&) {
    return;
  }
};

RunFiles::RunFiles(Reactor& reactor, const Settings& settings, Path workspace, std::string run_id)
    : reactor_(reactor),
      settings_(settings),
      run_id_(std::move(run_id)),
      request_{settings, presets_, std::move(workspace)} {}

RunFiles::~RunFiles() {
  if (!live_ || live_->has_started) return;
  try {
    if (!live_->state.temporary.empty()) tree::remove(AT_FDCWD, live_->state.temporary);
    tree::remove(AT_FDCWD, live_->folder);
  } catch (const Error&) {
    return;  // The next command will.
  }
}

const PlannedFiles& RunFiles::prepare(const Renderer& renderer,
                                      const std::function<void(const PlannedFiles&)>& on_planned) {
  const std::int64_t started_ns = tree::now_ns();
  if (live_) tree::remove(AT_FDCWD, std::exchange(live_, nullptr)->folder);
  presets_.clear();
  for (const std::string& name : settings_.presets) presets_.push_back(find_preset(name));
  request_.project = git::find_project(request_.workspace, std::filesystem::weakly_canonical(places::home()));
  const bool is_open = settings_.file_mode == FileMode::open || renderer.is_cooperative;

  // The rest of a large project is walked while the workload runs.
  git::RepositoryFinder finder(
      request_.project && !is_open ? request_.project->folders() : std::vector<Path>(), started_ns);
  const auto repositories = finder.walk_until(Clock::now() + 1ms);
  request_.git_folders.clear();
  if (const auto common = request_.project ? request_.project->common_folder : std::nullopt) {
    request_.git_folders.push_back(*common);
    for (const auto& found : repositories) {
      if (found.is_folder && is_within(found.path, *common / "modules"))
        request_.git_folders.emplace_back(found.path);
    }
  }
  planned_ = plan_files(request_, renderer);
  choose_variables();

  if (planned_.record.mode != FileMode::open) {
    const Path project = request_.project ? request_.project->root : request_.workspace;
    live_ = std::make_unique<Live>(reactor_, run_id_, project);
    check(flock(live_->lock.get(), LOCK_EX), "lock {}", live_->folder.native());
    FileState& state = live_->state;
    state = {project, {}, planned_.run_later, planned_.secrets, {started_ns}};
    make_overlay_folders();
    add_sign_ins();
    if (renderer.tool == Tool::overlays && renderer.view != Renderer::View::shared_only)
      keep_pnpm_store(project, planned_, variables_.set);
    if (renderer.tool != Tool::overlays && renderer.view != Renderer::View::shared_only) {
      variables_.set = make_stand_ins(request_, planned_, state, *live_->caches, live_->folder / "own");
      for (const Path& folder : {live_->caches->folder() / "direct", live_->folder / "own"}) {
        if (planned_.plan.rules.contains(folder)) planned_.shared.push_back(folder);
      }
    }
    state.plan = {.rules = planned_.plan.rules, .overlays = planned_.plan.overlays};
    if (renderer.view != Renderer::View::shared_only) planned_.record.caches = live_->caches->folder();
  }
  if (on_planned) on_planned(planned_);
  if (live_) {
    take_baseline(repositories);
    live_->state.baseline.has_walked = finder.is_done();
    if (!finder.is_done()) live_->finder = std::move(finder);
    live_->state.save(live_->folder);
  }
  planned_.record.withheld_variables = variables_.withheld;
  if (request_.project) planned_.record.project = request_.project->root;
  note_gaps(renderer);
  record_ = describe(planned_);
  return planned_;
}

void RunFiles::choose_variables() {
  variables_ = {.passed = settings_.pass_env};
  for (const Preset& preset : presets_)
    variables_.passed.insert(variables_.passed.end(), preset.pass_env.begin(), preset.pass_env.end());
  if (planned_.record.mode == FileMode::open) return;
  for (const std::string& entry : environment_without_keys(settings_)) {
    const std::string name(variable_name(entry));
    if (is_secret_variable(name) && !contains(variables_.passed, name)) variables_.withheld.push_back(name);
  }
}

void RunFiles::make_overlay_folders() {
  std::size_t number = 0;
  const std::vector<Path> generations =
      planned_.plan.overlays.empty() ? std::vector<Path>() : live_->caches->use_generations();
  for (control::Overlay& overlay : planned_.plan.overlays) {
    overlay.upper = live_->folder / std::to_string(++number);
    overlay.work = live_->folder / "work" / std::to_string(number);
    tree::make_folders(overlay.work);
    const Fd upper = tree::make_folders(overlay.upper);
    // The overlay's root has this folder's mode and owner.
    struct stat real {};
    check(stat(overlay.root.c_str(), &real), "examine {}", overlay.root.native());
    if (geteuid() == 0) std::ignore = fchown(upper.get(), real.st_uid, real.st_gid);
    fchmod(upper.get(), real.st_mode & 07777);
    for (const Path& generation : generations) {
      if (const Path part = generation / overlay.root.relative_path(); tree::open_folder(part))
        overlay.caches.push_back(part);
    }
  }
}

void RunFiles::add_sign_ins() {
  for (const Preset& preset : presets_) {
    for (const SignInFile& keys : preset.sign_in) {
      const Path real = std::filesystem::weakly_canonical(place_of(preset, keys));
      const FileAccess access = planned_.plan.access_at(real);
      if (access != FileAccess::held && (access != FileAccess::read_only || !planned_.plan.overlays.empty()))
        continue;
      const control::Overlay* overlay = planned_.plan.overlay_at(real);
      const std::string content = read_small_file(real, 64 << 20);
      live_->state.sign_ins.push_back(
          {preset.name, keys, real,
           overlay != nullptr ? overlay->upper / real.lexically_relative(overlay->root) : Path(), content,
           content});
    }
  }
}

void RunFiles::take_baseline(const std::vector<git::RepositoryFinder::Found>& repositories) {
  Guard& guard = live_->guard;
  for (const Path& path : settings_.writable)
    live_->state.baseline.exempt.insert(std::filesystem::canonical(path));
  for (const Path& path : planned_.run_later) {
    if (planned_.plan.access_at(path) == FileAccess::in_place) guard.watch(path);
  }
  for (const Path& path : settings_.writable) {
    if (const Path folder = std::filesystem::canonical(path) / ".git"; tree::stamp_of(folder).is_folder())
      guard.trust({folder});
  }
  if (!request_.project) return;
  const git::Project& project = *request_.project;
  live_->state.baseline.project_folders = project.folders();
  for (const auto& folder : {project.git_folder, project.common_folder}) {
    if (folder) guard.trust({*folder});
  }
  for (const auto& found : repositories) guard.trust(found);
  const tree::Stamp git = tree::stamp_of(project.root / ".git");
  if (git && !git.is_folder()) guard.trust({project.root / ".git", false});
  const auto outer =
      git ? git::find_project(project.root.parent_path(), std::filesystem::weakly_canonical(places::home()))
          : std::nullopt;
  if (outer && tree::stamp_of(outer->root / ".git")) live_->state.baseline.boundary = project.root / ".git";
}

void RunFiles::note_gaps(const Renderer& renderer) {
  notices_.clear();
  if (planned_.record.mode == FileMode::open) return;
  auto& gaps = planned_.record.gaps;
  if (planned_.record.mode == FileMode::confined) {
    gaps["hard_links"] =
        "A write to a project file also changes its other hard links, such as one in a pnpm or uv store.";
    gaps["run_later_window"] =
        "A new file that runs later, such as a hook, or a git setting that runs a command, stays in place "
        "until pvisor sees it. That takes about 50 ms, or longer in a repository that the run has made.";
  }
  if (renderer.tool != Tool::overlays && renderer.view != Renderer::View::shared_only) {
    gaps["writes_refused"] = fmt::format(
        "Writes outside the project are refused and not held, and the user's caches don't show through, "
        "since {}.",
        renderer.limit);
    if (renderer.has_mounts())
      notices_.push_back(
          fmt::format("writes outside the project will be refused and not held, since {}", renderer.limit));
  }
  if (!renderer.has_mounts()) {
    gaps["no_mounts"] =
        "The names of hidden files can be listed, /dev/shm is the host's, existing files that run later are "
        "watched and not guarded, and nothing new can be made directly in a folder above a hidden path.";
    if (gaps.contains("secret_in_project")) notices_.push_back(std::string(trim(gaps["secret_in_project"])));
  }
  if (!request_.project)
    notices_.push_back(fmt::format(
        "there is no project, since the current directory is home or above it, so writes here are {}",
        planned_.plan.access_at(request_.workspace) == FileAccess::held ? "held"
                                                                        : "limited; see `pvisor status`"));
}

void RunFiles::start(std::function<void(const control::FileCover&)> cover) {
  if (!live_) return;
  live_->has_started = true;
  live_->guard.on_restored = [this, cover = std::move(cover)](const std::string& path,
                                                              const std::string& moved_to) {
    if (planned_.plan.covered_files.contains(path) && S_ISREG(tree::stamp_of(moved_to).mode))
      cover({path, moved_to});
  };
  live_->next_walk = Clock::now() + 1s;
  live_->next_look.start(live_->finder ? 5ms : 50ms, [this] { look(); });
}

/// By polling, which sees a write through any hard link and needs no watch for each folder. Closing an
/// inotify descriptor would also add more to a run than its whole start takes.
void RunFiles::look() {
  Live& live = *live_;
  Baseline& baseline = live.state.baseline;
  if (!live.finder && Clock::now() >= live.next_walk) live.finder = live.guard.make_finder();
  bool has_news = false;
  if (live.finder) {
    for (const auto& found : live.finder->walk_until(Clock::now() + (baseline.has_walked ? 2ms : 10ms)))
      live.guard.add(found);
    if (live.finder->is_done()) {
      live.finder.reset();
      live.next_walk = Clock::now() + 1s;
      has_news = !std::exchange(baseline.has_walked, true);
    }
  }
  const Instant began = Clock::now();
  live.guard.check_known();
  const Duration cost = Clock::now() - began;
  try {
    has_news |= live.sign_ins.write_back();
  } catch (const Error&) {
    // It is tried again, and at the end the failure is reported.
  }
  if (live.guard.take_news() || has_news) live.try_to_save();
  live.next_look.start(std::clamp<Duration>(30 * cost, baseline.has_walked ? 50ms : 10ms, 1s),
                       [this] { look(); });
}

void RunFiles::watch(const Path& path) {
  if (!live_) return;
  live_->guard.watch(path);
  live_->try_to_save();
}

Strings RunFiles::finish() {
  if (!live_ || !live_->has_started) return {};
  const std::unique_ptr<Live> live = std::move(live_);
  live->caches.reset();
  Strings failures(live->guard.failures.begin(), live->guard.failures.end());
  try {
    live->sign_ins.write_back();  // This one knows what to undo.
  } catch (const Error&) {
    // `settle` tries again.
  }
  try {
    const Settled settled = settle(live->state, live->folder);
    failures.insert(failures.end(), settled.failures.begin(), settled.failures.end());
    record_->held_changes = held::worth_naming(held::select(settled.changes, {})).size();
    if (!settled.changes.list.empty()) announce_held(settled.changes, run_id_);
  } catch (const Error& error) {
    failures.emplace_back(error.what());
  }
  return failures;
}

}  // namespace pvisor::launcher
