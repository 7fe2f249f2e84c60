#include <random>
#include <regex>

#include <gtest/gtest.h>

#include "pvisor/engine/http/framing.hpp"
#include "pvisor/engine/inspect/inspector.hpp"
#include "pvisor/engine/message/graphql.hpp"
#include "pvisor/engine/secrets/scrubber.hpp"
#include "pvisor/engine/secrets/vault.hpp"
#include "pvisor/url/url.hpp"
#include "pvisor/url_path/path.hpp"

namespace pvisor {
namespace {

std::string through(engine::HttpFilter& filter, std::string_view text) {
  engine::BodyPiece piece(text);
  filter.on_response_body(piece);
  return piece.edit();
}

}  // namespace

TEST(RequestPath, AgreesWithARegularExpression) {
  std::mt19937 random(1);
  const auto path_of = [&](const Strings& segments) {
    std::string path;
    for (auto left = 1 + random() % 4; left > 0; --left) path += '/' + segments[random() % segments.size()];
    return path;
  };
  int fitting = 0;
  for (int round = 0; round < 1000; ++round) {
    const std::string pattern = path_of({"a", "b", "*", "**", "a*", "*b", "a*b"});
    std::string model;
    for (const std::string_view segment : split(pattern, "/")) {
      model += segment == "**" ? "(/[^/]*)*" : "/";
      for (const char c : segment == "**" ? "" : segment) model += c == '*' ? "[^/]*" : std::string(1, c);
    }
    const std::string text = path_of({"a", "b", "ab", "aab", "ba"});
    const bool fits = std::regex_match(text, std::regex(model));
    const auto path = RequestPath::parse(text).value();
    ASSERT_EQ(path.surely_fits(pattern), fits) << pattern << ' ' << text;
    ASSERT_EQ(path.may_fit(pattern), fits) << pattern << ' ' << text;
    fitting += fits ? 1 : 0;
  }
  EXPECT_GT(fitting, 100);
}

TEST(RequestPath, RefusesWhatServersReadDifferently) {
  for (const char* text :
       {"/a/../b", "/a/%2E%2e/b", "/a/%252e%252e/b", "/a/..;/b", "/a\\b", "/a%00", "/a%2", "/a#b", "a"})
    EXPECT_FALSE(RequestPath::parse(text)) << text;
}

TEST(RequestPath, ADenialTakesEveryReadingAndAnAllowanceNeedsThemAll) {
  for (const char* text : {"/A/keys", "/a//keys", "/a/keys/", "/a/keys;x", "/a%2Fkeys", "/a/%6beys"}) {
    EXPECT_TRUE(RequestPath::parse(text).value().may_fit("/a/keys")) << text;
    EXPECT_FALSE(RequestPath::parse(text).value().surely_fits("/a/keys")) << text;
  }
}

TEST(Graphql, PassesQueries) {
  for (const char* body :
       {R"({"query": "{ a }"})",
        R"({"query": "query Q { mutation(a: \"} mutation\") }", "variables": {"query": 1}})",
        R"([{"query": "{ a }"}, {"query": "# mutation\n{ b }"}])"})
    EXPECT_TRUE(engine::has_only_graphql_queries(body)) << body;
}

TEST(Graphql, RefusesAnythingThatCouldMutate) {
  for (const char* body :
       {R"({"query": "mutation { a }"})", R"({"query": "{ a } \u006dutation M { b }"})",
        R"([{"query": "{ a }"}, {"query": "mutation{b}"}])",
        R"({"query": "mutation { a }", "query": "{ a }"})", R"({"query": "{ a }", "extensions": {}})",
        R"({"query": "#\rmutation { a }"})", "query={a}", "[]"})
    EXPECT_FALSE(engine::has_only_graphql_queries(body)) << body;
}

TEST(Scrubber, WhatItHoldsBackTellsNothingOfTheSecret) {
  const auto replacements = std::make_shared<engine::Replacements>();
  replacements->add_secret("ghp_madeUpValue012345", "ghp_xxxxxxxxxxxxxxxxx");
  const auto passed = [&](const std::string& piece) {
    return through(*engine::make_scrubber(replacements), piece);
  };
  EXPECT_EQ(passed("right ghp_made"), "right ");
  EXPECT_EQ(passed("wrong ghp_mada"), "wrong ");
  EXPECT_EQ(passed("a line ghp_made\n"), "a line ghp_made\n");
  EXPECT_EQ(passed("other words"), "other words");
}

TEST(Vault, ScrubsARefreshedValueFromAReplyUnderWay) {
  const std::string shown(20, 'x');
  engine::Vault vault({{.name = "KEY",
                        .value = "made-up-first-value-",
                        .placeholder = shown,
                        .hosts = {policy::Rule::from_target("a.test:443", "")},
                        .query_keys = {"key"}}});
  engine::FilterChain filters;
  vault.add_filters(policy::Request::parse("GET https://a.test/"), filters);
  vault.set_value(0, "made+up/second=value");
  EXPECT_EQ(
      filters.response_body("made+up/second=value made%2Bup%2Fsecond%3Dvalue made-up-first-value-\n").text(),
      shown + ' ' + shown + ' ' + shown + '\n');
}

TEST(Inspector, SeesANamelessRequestWhateverFollowsIt) {
  for (const std::string host : {"", "Host: a.test\r\n"}) {
    engine::Inspector inspector([](const engine::Claim& /*claim*/) { return true; });
    ASSERT_TRUE(inspector.from_client(as_bytes("GET / HTTP/1.1\r\n" + host + "\r\nG")));
    EXPECT_EQ(inspector.has_met_nameless(), host.empty());
  }
}

TEST(Overrides, AreFoundInEverySpelling) {
  for (const char* target : {"/?_method=PUT", "/?a&.method=PUT", "/?+_METHOD=PUT", "/?%5fmethod=PUT"})
    EXPECT_TRUE(engine::find_override({.target = target})) << target;
  for (const char* name : {"X-HTTP-Method-Override", "x_http_method", "X.Original.URL"})
    EXPECT_TRUE(engine::find_override({.target = "/", .fields = {{name, "PUT"}}})) << name;
  EXPECT_FALSE(engine::find_override({.target = "/?payment_method=card"}));
}

TEST(Scrubber, WithholdsCompressedGrpc) {
  const auto passes = [](const char* encoding) {
    engine::HttpHead head{.status = 200, .fields = {{"grpc-encoding", encoding}}};
    return engine::make_scrubber(std::make_shared<engine::Replacements>())->on_response_head(head);
  };
  EXPECT_TRUE(passes("identity"));
  EXPECT_FALSE(passes("gzip"));
}

TEST(Scrubber, FindsASecretWhereverABodyIsCut) {
  const std::string secret = "made-up-made-up-secret";
  const std::string shown(secret.size(), 'x');
  const auto replacements = std::make_shared<engine::Replacements>();
  replacements->add_secret(secret, shown);
  const std::string body = "made-up-" + secret + " made";
  for (std::size_t cut = 0; cut <= body.size(); ++cut) {
    const auto scrubber = engine::make_scrubber(replacements);
    std::string seen = through(*scrubber, body.substr(0, cut));
    seen += through(*scrubber, body.substr(cut));
    EXPECT_EQ(seen + scrubber->on_response_end(), "made-up-" + shown + " made") << cut;
  }
  for (const std::string user : {"a:", "ab:", "abc:"}) {
    std::string encoded = base64_encode(user + secret);
    replacements->apply(encoded);
    EXPECT_EQ(base64_decode(encoded).value().find("made-up"), std::string::npos) << user;
  }
}

}  // namespace pvisor
