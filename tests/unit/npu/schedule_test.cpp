#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.hpp"
#include "collect/collector.hpp"
#include "collect/npu/chip.hpp"
#include "os/files.hpp"

namespace verbena::npu {
namespace {

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""min;
using testing::ElementsAre;

// Both tools: it logs its third argument, and answers from the file of that name.
constexpr std::string_view kLoggingTool = R"(#!/bin/sh
call=${3:-list$2}
echo "$call" >>"${0%/*}/log"
[ ! -e "${0%/*}/$call" ] || . "${0%/*}/$call"
)";

class NpuSchedule : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "verbena-npu-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    for (const char* name : {"/npu-smi", "/hccn_tool"}) {
      ASSERT_TRUE(write_file_atomically(folder_ + name, kLoggingTool, 0755));
    }
    answer("-link", "link status: UP");
    answer("board", "Firmware Version : 1.0");
    answer("list-m", "NPU ID  Chip ID  Chip Name\n3  0  Ascend 910B1");
    options_ = {
        .root = Root(folder_), .use_kernel = false, .timeout = 1min, .npu_tools = folder_, .repeated = true};
    chip_ = std::make_unique<Chip>(3, std::make_shared<Card>(3), options_);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  void answer(const std::string& call, const std::string& text) {
    ASSERT_TRUE(write_file_atomically(folder_ + "/" + call, "echo '" + text + "'\n"));
  }

  std::vector<std::string> take_calls() {
    const std::string log = read_file(folder_ + "/log", kMiB).value_or("");
    std::filesystem::remove(folder_ + "/log");
    const auto lines = split_lines(log);
    return {lines.begin(), lines.end()};
  }

  // The calls of a cycle beyond its sample.
  std::vector<std::string> cycle_at(Duration since_start) {
    const auto ignored = chip_->read_cycle(find_tools(folder_), Parts::all, MonoTime() + since_start);
    auto calls = take_calls();
    std::erase_if(calls, [](const std::string& call) {
      return call == "-link" || call == "-stat" || call == "-link_stat" || call == "-hw_stats";
    });
    return calls;
  }

  std::string folder_;
  CollectOptions options_;
  std::unique_ptr<Chip> chip_;
};

TEST_F(NpuSchedule, SettingsComeEveryFiveMinutesAndTheBoardEveryTwelveHours) {
  EXPECT_EQ(cycle_at(0min).size(), 10U);
  EXPECT_EQ(cycle_at(4min).size(), 0U);
  EXPECT_EQ(cycle_at(5min).size(), 9U);
  EXPECT_EQ(cycle_at(11h).size(), 9U);
  EXPECT_EQ(cycle_at(12h).back(), "board");
}

TEST_F(NpuSchedule, AChangeOfTheLinkRenewsSpeedHealthAndOptics) {
  answer("-link_stat", "link up count : 1");
  cycle_at(0min);
  answer("-link_stat", "link up count : 2");
  EXPECT_THAT(cycle_at(1min), ElementsAre("-net_health", "-speed", "-optical"));
  answer("-link", "link status: DOWN");
  EXPECT_THAT(cycle_at(2min), ElementsAre("-net_health", "-speed", "-optical"));
  EXPECT_THAT(cycle_at(3min), ElementsAre());
}

TEST_F(NpuSchedule, ASettingThatFailedWithTheWholeChipIsAskedAgainAtOnce) {
  for (const char* call : {"-link", "-mtu"}) answer(call, "Command execute failed!");
  cycle_at(0min);
  answer("-link", "link status: UP");
  EXPECT_THAT(cycle_at(1min), testing::Contains("-mtu"));
  EXPECT_THAT(cycle_at(2min), ElementsAre());
}

TEST_F(NpuSchedule, ARepeatingCollectorKeepsItsOwnPaceUnlessGivenOne) {
  const auto samples_in_three_starts = [this] {
    Collector collector(options_);
    for (int i = 0; i < 3; ++i) {
      collector.start(Parts::counters);
      collector.wait();
    }
    return std::ranges::count(take_calls(), "-link");
  };
  EXPECT_EQ(samples_in_three_starts(), 1);
  options_.npu_period = Duration(1);
  EXPECT_EQ(samples_in_three_starts(), 3);
}

}  // namespace
}  // namespace verbena::npu
