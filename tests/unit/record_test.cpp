#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pvisor/base/json.hpp"
#include "pvisor/record/ledger.hpp"
#include "pvisor/record/store.hpp"

namespace pvisor::record {
namespace {

Event denial_of(std::string host) {
  return {.host = std::move(host),
          .port = 1,
          .verdict = Event::Outcome::denied,
          .reason = Reason::not_in_allowlist};
}

TEST(Record, AFloodOfDenialsCannotPushOutAnAllowedFlow) {
  Ledger ledger("id", {.denial_events = 2, .denied_targets = 2}, {});
  for (int i = 0; i < 10; ++i) ledger.record_decision(denial_of("junk" + std::to_string(i)));
  Ledger::Account(ledger, {.host = "a.test", .port = 443}, false).count_sent(5);
  ledger.conclude();
  const std::string text = ledger.take_lines();
  const auto lines = split(text, "\n");
  ASSERT_EQ(lines.size(), 5U);
  EXPECT_EQ(Event::parse(lines[3]).bytes_guest_to_host, 5U);
  EXPECT_EQ(Event::parse(lines[4]).count, 8U);
  EXPECT_EQ(ledger.metrics().counters.policy_denied, 10U);
  EXPECT_EQ(ledger.metrics().targets.size(), 3U);
}

TEST(Record, TextFromAWorkloadStaysText) {
  const std::string line = denial_of("a\"\n\x1b[2J\xff").to_line("id");
  EXPECT_EQ(printable(trim(line)), trim(line));
  EXPECT_EQ(Event::parse(line).host, "a\"\n\x1b[2J\xef\xbf\xbd");
  EXPECT_EQ(printable("a\x1b\xc2\x9b\xffé"), "a\\x1b\\xc2\\x9b\\xffé");
  EXPECT_EQ(shell_quote("a'$(b)"), "'a'\\''$(b)'");
}

// The folder is a run as the first release stored it. Every later one must read all of it.
TEST(Record, FormatOneOpensWhole) {
  const Path folder = PVISOR_SOURCE_DIR "/tests/unit/format-1";
  const std::string stored = read_file(folder / "run.json");
  for (const Json& change : Json::diff(Json::parse(stored), Json::parse(to_text(parse_record(stored)))))
    EXPECT_EQ(change["op"], "add") << change;
  const std::string events = read_file(folder / "events.jsonl");
  for (const std::string_view line : split(events, "\n")) {
    EXPECT_EQ(Json::parse(Event::parse(line).to_line(parse_record(stored).run_id)), Json::parse(line));
  }
}

TEST(Record, ANumberThatIsNotWholeIsAnError) {
  Json stored = Json::parse(read_file(PVISOR_SOURCE_DIR "/tests/unit/format-1/run.json"));
  stored["exit_code"] = 2e99;
  EXPECT_THROW(parse_record(stored.dump()), Error);
}

TEST(Record, ARunWhoseOwnerDiedReadsInterrupted) {
  std::string name = std::filesystem::temp_directory_path() / "pvisor-XXXXXX";
  const Store store(mkdtemp(name.data()));
  auto [folder, owner] = store.create();
  folder.save({.run_id = folder.id()});
  EXPECT_EQ(store.find("last").load().state, State::running);
  owner.reset();
  EXPECT_EQ(store.find(folder.id().substr(0, 4)).load().state, State::interrupted);
  EXPECT_THROW(store.find("1999"), Error);
  std::filesystem::remove_all(name);
}

}  // namespace
}  // namespace pvisor::record
