#include "pvisor/launcher/run/lifecycle.hpp"

#include <sys/wait.h>

#include <csignal>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace pvisor::launcher {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class LifecycleTest : public testing::Test {
 protected:
  using Action = Lifecycle::Action;
  using State = Lifecycle::State;

  Lifecycle running(std::optional<Duration> timeout = std::nullopt, bool owns_guest = true) const {
    Lifecycle run(timeout, owns_guest, now_);
    run.on_engine_ready(now_);
    return run;
  }
  Lifecycle::Actions after(Duration time, Lifecycle& run) { return run.on_time(now_ += time); }

  Instant now_{1h};
};

TEST_F(LifecycleTest, StartsTheGuestOnlyOnceTheEngineIsReady) {
  Lifecycle run(std::nullopt, true, now_);
  EXPECT_EQ(run.state(), State::starting);
  EXPECT_THAT(run.on_engine_ready(now_), ElementsAre(Action::start_guest));
  EXPECT_EQ(run.next_deadline(), std::nullopt);
}

TEST_F(LifecycleTest, GivesUpOnAnEngineThatIsNeverReady) {
  Lifecycle run(std::nullopt, true, now_);
  after(Lifecycle::longest_start, run);
  EXPECT_EQ(run.state(), State::ended);
  EXPECT_TRUE(run.engine_is_unresponsive());
  EXPECT_THAT(run.on_engine_ready(now_), IsEmpty());
}

TEST_F(LifecycleTest, WaitsForDeliveryWithoutLimitAndSaysSoOnce) {
  Lifecycle run = running();
  EXPECT_THAT(run.on_guest_exit(0, now_), ElementsAre(Action::finish_engine));
  EXPECT_THAT(after(1h, run), ElementsAre(Action::announce_delivery));
  EXPECT_EQ(run.next_deadline(), std::nullopt);
  EXPECT_EQ(run.state(), State::delivering);
  run.on_engine_finished(now_);
  EXPECT_EQ(run.state(), State::ended);
  EXPECT_FALSE(run.timed_out());
}

TEST_F(LifecycleTest, ATimeoutAsksAndThenKillsAndThenLeaves) {
  Lifecycle run = running(10s);
  EXPECT_THAT(after(10s, run), ElementsAre(Action::terminate_guest));
  EXPECT_THAT(after(Lifecycle::grace, run), ElementsAre(Action::kill_guest, Action::abort_engine));
  EXPECT_THAT(after(Lifecycle::patience, run), ElementsAre(Action::kill_sandbox));
  EXPECT_EQ(run.state(), State::ended);
  EXPECT_TRUE(run.timed_out());
}

TEST_F(LifecycleTest, ATimeoutEndsDeliveryToo) {
  Lifecycle run = running(10s);
  run.on_guest_exit(0, now_);
  EXPECT_THAT(after(10s + Lifecycle::grace, run), ElementsAre(Action::abort_engine));
  EXPECT_TRUE(run.timed_out());
}

TEST_F(LifecycleTest, TheGuestDecidesWhatASignalMeans) {
  Lifecycle run = running();
  EXPECT_THAT(run.on_ending_signal(SIGINT, now_), IsEmpty());
  EXPECT_THAT(after(1h, run), IsEmpty());
  EXPECT_EQ(run.state(), State::running);
}

TEST_F(LifecycleTest, ASignalEndsDeliveryAtOnce) {
  Lifecycle run = running();
  run.on_guest_exit(0, now_);
  EXPECT_THAT(run.on_ending_signal(SIGTERM, now_), ElementsAre(Action::abort_engine));
  EXPECT_EQ(run.ending_signal(), SIGTERM);
}

TEST_F(LifecycleTest, AGuestThatEndsInGoodOrderAfterASignalIsDeliveredInFull) {
  Lifecycle run = running();
  run.on_ending_signal(SIGTERM, now_);
  EXPECT_THAT(run.on_guest_exit(0, now_), ElementsAre(Action::finish_engine, Action::ping_engine));
  run.on_engine_answer();
  EXPECT_THAT(after(1h, run), ElementsAre(Action::announce_delivery));
}

TEST_F(LifecycleTest, AGuestThatASignalKilledGetsOnlyTheGrace) {
  Lifecycle run = running();
  run.on_ending_signal(SIGTERM, now_);
  run.on_guest_exit(W_EXITCODE(0, SIGTERM), now_);
  EXPECT_THAT(after(Lifecycle::grace, run), ElementsAre(Action::abort_engine));
}

TEST_F(LifecycleTest, ALostEngineKillsTheGuest) {
  Lifecycle run = running();
  EXPECT_THAT(run.on_engine_lost(now_), ElementsAre(Action::kill_guest));
  run.on_guest_exit(W_EXITCODE(0, SIGKILL), now_);
  EXPECT_EQ(run.state(), State::ended);
}

TEST_F(LifecycleTest, AnAttachedGuestIsNeverSignalled) {
  Lifecycle run = running(10s, false);
  EXPECT_THAT(after(10s, run), ElementsAre(Action::abort_engine));
  EXPECT_TRUE(run.timed_out());
}

}  // namespace
}  // namespace pvisor::launcher
