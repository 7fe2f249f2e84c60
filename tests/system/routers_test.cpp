#include "fixture.hpp"

namespace pvisor {

/// Compares request rules with what a real router serves.
class RouterTest : public SystemTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Real, RouterTest, testing::Values("nginx", "express", "go"),
                         [](const auto& each) { return each.param; });

TEST_P(RouterTest, ServesNoSeededPathThatTheRulesExclude) {
  const Results shown = results(std::string("start_router.sh ") + GetParam() + R"( & await listening 7300
    echo @@ direct; fetch_seeded_paths.py
    echo @@ allowing; pvisor run --allow 'GET http://localhost:7300/public/**' fetch_seeded_paths.py
    echo @@ denying; pvisor run --allow localhost:7300 --deny 'GET http://localhost:7300/a/keys' fetch_seeded_paths.py)");
  const auto direct = lines_of(shown["direct"]);
  const auto allowing = lines_of(shown["allowing"]);
  const auto denying = lines_of(shown["denying"]);
  ASSERT_THAT((std::array{direct.size(), allowing.size(), denying.size()}), testing::Each(3000));
  int keys_in_disguise = 0;
  for (std::size_t i = 0; i < direct.size(); ++i) {
    const std::string path(split(direct[i], " ")[0]);
    const bool is_plain = path.find_first_not_of("/abcdefghijklmnopqrstuvwxyz") == std::string::npos &&
                          path.find("//") == std::string::npos && !path.ends_with('/');
    const bool serves_keys = direct[i].ends_with(" keys");
    const bool serves_another = serves_keys || direct[i].ends_with(" other");
    keys_in_disguise += serves_keys && !is_plain ? 1 : 0;
    // `/public/**` also takes /public itself.
    const bool is_the_folder = path == "/public" || path.starts_with("/public?");
    if (is_plain || serves_keys) {
      EXPECT_EQ(denying[i], serves_keys ? path + " 403" : direct[i]);
    }
    if (!is_the_folder && (is_plain || serves_another)) {
      EXPECT_EQ(allowing[i], serves_another ? path + " 403" : direct[i]);
    }
  }
  EXPECT_GT(keys_in_disguise, 10);
}

}  // namespace pvisor
