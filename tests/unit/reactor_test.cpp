#include "pvisor/event/reactor.hpp"

#include <unistd.h>

#include <gtest/gtest.h>

namespace pvisor {

TEST(Watch, AnEventForAClosedDescriptorNeverReachesTheNext) {
  Reactor reactor;
  std::array<Watch, 2> ready;
  Watch silent;
  auto [reading, writing] = make_pipe();
  int woken = 0;
  for (std::size_t own = 0; own < ready.size(); ++own) {
    ready.at(own) = Watch(reactor, make_socket_pair().first);  // Its peer has hung up.
    ready.at(own).when_readable([&, own, &pipe = reading] {
      ready.at(1 - own) = {};
      silent = Watch(reactor, std::move(pipe));
      silent.when_readable([&] { ++woken; });
    });
  }
  while (reactor.poll()) continue;
  EXPECT_EQ(woken, 0);
  write_all(writing.get(), "x");
  reactor.poll();
  EXPECT_EQ(woken, 1);
}

TEST(DirectWatch, SharesTheReactorWithTimersAndEndlessWork) {
  Reactor reactor;
  auto [reading, writing] = make_pipe();
  std::optional<DirectWatch> direct;
  Callback endless = [&] { reactor.post(endless); };
  direct.emplace(reactor, std::move(reading), [&](short /*events*/) {
    direct.reset();
    reactor.stop();
  });
  Timer timer(reactor);
  timer.start(std::chrono::milliseconds(5), [&, &pipe = writing] {
    write_all(pipe.get(), "x");
    endless();
  });
  reactor.run();
  EXPECT_FALSE(direct);
}

TEST(Watch, MissesNothingThatArrivesAfterADrain) {
  Reactor reactor;
  auto [ours, theirs] = make_socket_pair();
  Watch watch(reactor, std::move(ours));
  int woken = 0;
  const auto wait = [&] {
    watch.when_readable([&] { ++woken; });
    while (reactor.poll()) continue;
  };
  for (int round = 0; round < 3; ++round) {
    watch.note_drained();
    write_all(theirs.get(), "x");
    reactor.poll();  // The event passes while nobody waits.
    wait();
    wait();  // The byte is still unread.
    EXPECT_EQ(std::exchange(woken, 0), 2);
    char byte = 0;
    ASSERT_EQ(read(watch.fd(), &byte, 1), 1);
  }
  watch.note_drained();
  wait();
  EXPECT_EQ(woken, 0);
}

}  // namespace pvisor
