#include <gtest/gtest.h>

#include "agent/headroom/node_client.hpp"

namespace verbena {
namespace {

TEST(NodeWrites, OnlyAChangeThatMattersIsWorthOne) {
  const std::tuple<const char*, std::int64_t, std::int64_t, bool> cases[] = {
      {"millicpu", 12'000, 12'000, false},
      {"millicpu", 12'000, 11'000, true},
      {"millicpu", 11'000, 12'000, false},
      {"millicpu", 11'000, 13'000, true},
      {"millicpu", 180'000, 179'000, false},
      {"millicpu", 180'000, 176'000, true},
      {"millicpu-numa0", 6000, 5700, false},
      {"millicpu-numa0", 200, 0, true},
      {"millicpu-numa0", 0, 0, false},
      {"rdma-mbps", 160'000, 158'000, false},
      {"rdma-mbps", 160'000, 156'000, true},
      {"rdma-mbps", 150'000, 156'000, false},
      {"rdma-mbps-numa1", 100'000, 140'000, true},
      {"rdma-mbps-numa1", 8000, 7500, false}};
  for (const auto& [name, before, now, worth] : cases) {
    EXPECT_EQ(is_worth_a_write({{name, before}}, {{name, now}}), worth)
        << name << " " << before << " " << now;
  }
}

TEST(NodeWrites, AFigureThatComesOrGoesIsWorthOne) {
  EXPECT_TRUE(is_worth_a_write({}, {{"millicpu", 0}}));
  EXPECT_TRUE(is_worth_a_write({{"millicpu", 0}}, {}));
  EXPECT_TRUE(is_worth_a_write({{"millicpu-numa0", 5}}, {{"millicpu-numa1", 5}}));
}

}  // namespace
}  // namespace verbena
