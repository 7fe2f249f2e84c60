#include "pvisor/engine/resolver/caching_resolver.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fakes/fakes.hpp"

namespace pvisor::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

/// Answers only when a test tells it to.
class ScriptedResolver final : public Resolver {
 public:
  void configure(const control::ResolverSettings& /*settings*/) override {}
  void query(const std::string& name, DnsType type, std::function<void(Result)> done) override {
    if (type == DnsType::a) asked.push_back(name);
    waiting_[{name, type}] = std::move(done);
  }

  void answer(const std::string& name, DnsType type, const std::vector<ByteString>& addresses,
              std::uint32_t ttl = 60) {
    Result result;
    for (const ByteString& address : addresses) result.answer.records.push_back({ttl, address});
    reply(name, type, result);
  }
  void reply(const std::string& name, DnsType type, const Result& result) {
    std::exchange(waiting_.at({name, type}), nullptr)(result);
  }

  Strings asked;

 private:
  std::map<std::pair<std::string, DnsType>, std::function<void(Result)>> waiting_;
};

class CachingResolverTest : public testing::Test {
 protected:
  void look_up(const std::string& name, const CachingResolver::Options& options = {}) {
    cache_.look_up(policy::Host::parse(name).value(), options, [this](const Lookup& lookup) {
      statuses_.push_back(lookup.status);
      addresses_.clear();
      for (const IpAddress address : lookup.addresses) addresses_.push_back(address.to_string());
    });
  }
  void answer_both(const std::string& name, const std::vector<ByteString>& v4, std::uint32_t ttl = 60) {
    server_.answer(name, DnsType::a, v4, ttl);
    server_.answer(name, DnsType::aaaa, {});
  }

  const ByteString first_{11, 0, 0, 1};
  const ByteString second_{11, 0, 0, 2};
  Reactor reactor_;
  ScriptedResolver server_;
  CachingResolver cache_{reactor_, server_, {.pending_queries = 2}};
  std::vector<Lookup::Status> statuses_;
  Strings addresses_;
};

TEST_F(CachingResolverTest, AsksOnceForAllWhoWait) {
  look_up("a.test");
  look_up("a.test");
  answer_both("a.test", {first_});
  EXPECT_THAT(server_.asked, ElementsAre("a.test"));
  EXPECT_THAT(statuses_, ElementsAre(Lookup::Status::found, Lookup::Status::found));
}

TEST_F(CachingResolverTest, KeepsAnAnswerForItsTtlAndNoLonger) {
  look_up("a.test");
  answer_both("a.test", {first_}, 10);
  fake::pass(reactor_, 9s);
  look_up("a.test");
  EXPECT_THAT(server_.asked, SizeIs(1));
  fake::pass(reactor_, 1s);
  look_up("a.test");
  EXPECT_THAT(server_.asked, SizeIs(2));
}

TEST_F(CachingResolverTest, KeepsATtlOfZeroUntilTheConnect) {
  look_up("a.test");
  answer_both("a.test", {first_}, 0);
  fake::pass(reactor_, 500ms);
  look_up("a.test");
  EXPECT_THAT(server_.asked, SizeIs(1));
}

TEST_F(CachingResolverTest, DoesNotKeepAMissingName) {
  look_up("a.test");
  answer_both("a.test", {});
  look_up("a.test");
  EXPECT_THAT(statuses_, ElementsAre(Lookup::Status::no_such_name));
  EXPECT_THAT(server_.asked, SizeIs(2));
}

TEST_F(CachingResolverTest, TellsAFailingServerFromAMissingName) {
  look_up("a.test");
  server_.reply("a.test", DnsType::a, {{DnsCode::server_failure}, "timeout"});
  server_.answer("a.test", DnsType::aaaa, {});
  EXPECT_THAT(statuses_, ElementsAre(Lookup::Status::failed));
}

TEST_F(CachingResolverTest, GivesTheFamiliesByTurns) {
  look_up("a.test");
  server_.answer("a.test", DnsType::aaaa, {{0x2a, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}});
  server_.answer("a.test", DnsType::a, {first_, second_});
  EXPECT_THAT(addresses_, ElementsAre("11.0.0.1", "2a00::1", "11.0.0.2"));
}

TEST_F(CachingResolverTest, WaitsOnlyBrieflyForAaaa) {
  look_up("a.test");
  server_.answer("a.test", DnsType::a, {first_});
  EXPECT_THAT(statuses_, IsEmpty());
  fake::pass(reactor_, 250ms);
  EXPECT_THAT(addresses_, ElementsAre("11.0.0.1"));
}

TEST_F(CachingResolverTest, NeverAsksForASearchNameThatIsDenied) {
  cache_.configure({.search = {"denied.test", "corp.test"}});
  look_up("db", {.may_ask = [](const policy::Host& name) { return *name.name() != "db.denied.test"; }});
  answer_both("db.corp.test", {});
  EXPECT_THAT(server_.asked, ElementsAre("db.corp.test", "db"));
}

TEST_F(CachingResolverTest, ForgetsItsAnswersWhenTheServersChange) {
  look_up("a.test");
  answer_both("a.test", {first_});
  cache_.configure({.servers = {"11.0.0.53"}});
  look_up("a.test");
  EXPECT_THAT(server_.asked, SizeIs(2));
}

TEST_F(CachingResolverTest, TheHostsFileComesBeforeTheCache) {
  look_up("a.test");
  answer_both("a.test", {first_});
  cache_.set_hosts_file("11.0.0.9 A.test\n");
  look_up("a.test");
  EXPECT_THAT(addresses_, ElementsAre("11.0.0.9"));
}

TEST_F(CachingResolverTest, RefusesAtOnceWhenTooManyQueriesAreUnanswered) {
  for (const char* name : {"a.test", "b.test", "c.test"}) look_up(name);
  EXPECT_THAT(statuses_, ElementsAre(Lookup::Status::over_limit));
  EXPECT_THAT(server_.asked, ElementsAre("a.test", "b.test"));
}

}  // namespace
}  // namespace pvisor::engine
