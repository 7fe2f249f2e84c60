#pragma once

#include "pvisor/control/sandbox_protocol.hpp"
#include "pvisor/event/reactor.hpp"
#include "pvisor/launcher/git/finder.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/plan/file_planner.hpp"

namespace pvisor::launcher {

/// One run's files, from its plan to its held changes.
class RunFiles {
 public:
  RunFiles(Reactor& reactor, const Settings& settings, Path workspace, std::string run_id);
  ~RunFiles();

  /// Before `prepare`.
  void show_trust_folder(Path folder) { request_.trust_folder = std::move(folder); }
  /// Makes the plan, and the folders that it needs. If `renderer` then fails, call it again with another.
  /// `on_planned` may have the sandbox start on the plan, while the files that run later are being noted.
  const PlannedFiles& prepare(const Renderer& renderer,
                              const std::function<void(const PlannedFiles&)>& on_planned = {});
  const VariableChanges& variables() const { return variables_; }
  /// Nothing before `prepare`.
  const std::optional<record::Files>& record() const { return record_; }
  /// What the user should know before the workload starts.
  const Strings& notices() const { return notices_; }

  /// Starts to look for changes to what runs later. `cover` asks the sandbox to show the workload its
  /// version.
  void start(std::function<void(const control::FileCover&)> cover);
  /// A mount no longer guards `path`.
  void watch(const Path& path);
  /// Once no process of the workload's is left. Says what is held, and returns what could not be done.
  Strings finish();

 private:
  struct Live;

  void make_overlay_folders();
  void add_sign_ins();
  void choose_variables();
  void take_baseline(const std::vector<git::RepositoryFinder::Found>& repositories);
  void note_gaps(const Renderer& renderer);
  void look();

  Reactor& reactor_;
  const Settings& settings_;
  std::string run_id_;
  std::vector<Preset> presets_;
  FileRequest request_;
  PlannedFiles planned_;
  VariableChanges variables_;
  std::optional<record::Files> record_;
  Strings notices_;
  std::unique_ptr<Live> live_;  // None under `--files open`.
};

}  // namespace pvisor::launcher
