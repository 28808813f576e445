#include "fleet/hostlist.hpp"

#include <gmock/gmock.h>

namespace verbena::fleet {
namespace {

using testing::ElementsAre;

TEST(Hostlist, ExpandsAsSlurmDoes) {
  EXPECT_THAT(*expand_hostlist("gpu[008-010,12],login"),
              ElementsAre("gpu008", "gpu009", "gpu010", "gpu12", "login"));
  EXPECT_THAT(*expand_hostlist("r[1-2]n[9-10]-ib"),
              ElementsAre("r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"));
  EXPECT_THAT(*expand_hostlist("a\r\nb c,\n"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(*expand_hostlist("http://[::1]:[80-81]"), ElementsAre("http://[::1]:80", "http://[::1]:81"));
}

TEST(Hostlist, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"gpu[1-", "has no ']'"},          {"gpu1]", "has no '['"},
      {"gpu[[1]]", "has no ']'"},        {"gpu[]", "not a number"},
      {"gpu[a-c]", "not a number"},      {"gpu[9-1]", "backwards"},
      {" ,", "names no node"},           {"n[0-999999999]", "more than"},
      {"a[0-999]b[0-999]", "more than"}, {std::string(2000, 'x'), "longer than"}};
  for (const auto& [text, message] : cases) {
    const auto names = expand_hostlist(text);
    EXPECT_THAT(names ? "" : names.error().message, testing::HasSubstr(message)) << text;
  }
}

TEST(Hostlist, CompressesNodesAndPorts) {
  EXPECT_EQ(compress_hostlist({"gpu010", "login", "gpu008", "gpu009", "gpu012"}), "gpu[008-010,012],login");
  EXPECT_EQ(compress_hostlist({"mlx5_9/1", "mlx5_10/1", "mlx5_2/2"}), "mlx5_2/2,mlx5_[9-10]/1");
}

}  // namespace
}  // namespace verbena::fleet
