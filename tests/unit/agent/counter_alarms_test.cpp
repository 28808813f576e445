#include <gmock/gmock.h>

#include "unit/agent/simulated_node.hpp"

namespace verbena::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

const Lines kErrorsFired{"fired error_rate mlx5_0/1"};
const Lines kPauseFired{"fired pause_storm mlx5_0/1"};

struct CounterAlarms : testing::Test, SimulatedNode {
  CounterAlarms() {
    counters = {{"counters/symbol_error", 1000U}, {"counters/port_rcv_errors", 0U}};
    step();
  }
  Reading<std::uint64_t>& symbol_errors() { return counters["counters/symbol_error"]; }

  Lines raise(const std::string& name, std::uint64_t each_step, int count) {
    Lines lines;
    for (int i = 0; i < count; ++i) {
      counters[name] = (counters[name] ? *counters[name] : 0) + each_step;
      std::ranges::copy(step(), std::back_inserter(lines));
    }
    return lines;
  }
};

TEST_F(CounterAlarms, OldErrorsAndATrickleAreNoAlarm) {
  for (int minute = 0; minute < 5; ++minute) {
    *symbol_errors() += 4;
    EXPECT_THAT(steps(12), IsEmpty());
  }
}

TEST_F(CounterAlarms, ErrorsFireAndResolveAWindowLater) {
  *symbol_errors() += 10;
  EXPECT_EQ(step(), kErrorsFired);
  EXPECT_THAT(last.firing.at(0).summary, HasSubstr("symbol_errors +10"));
  EXPECT_THAT(steps(11), IsEmpty());
  EXPECT_EQ(step(), Lines{"resolved error_rate mlx5_0/1"});
}

TEST_F(CounterAlarms, ASampleIsCountedOnce) {
  *symbol_errors() += 4;
  step();
  for (int round = 0; round < 5; ++round) {
    pass(1s);
    EXPECT_THAT(judge(), IsEmpty());
  }
}

TEST_F(CounterAlarms, AResetIsNoBurst) {
  symbol_errors() = 500U;
  EXPECT_THAT(steps(3), IsEmpty());
}

TEST_F(CounterAlarms, ACounterThatCannotBeReadResolvesNothing) {
  *symbol_errors() += 100;
  step();
  symbol_errors() = kUnreadable;
  EXPECT_THAT(steps(100), IsEmpty());
}

TEST_F(CounterAlarms, ABurstToTheMaximumFiresAndAFlatMaximumIsNotHealth) {
  symbol_errors() = 65535U;
  EXPECT_EQ(step(), kErrorsFired);
  EXPECT_THAT(steps(100), IsEmpty());
  restart();
  EXPECT_THAT(steps(100), IsEmpty());
  symbol_errors() = 0U;
  EXPECT_EQ(steps(15), Lines{"resolved error_rate mlx5_0/1"});
}

TEST_F(CounterAlarms, CountersCanBeIgnored) {
  watcher.configure({.thresholds = {.lists = {{"error_rate.ignore", {"symbol_*"}}}}});
  EXPECT_THAT(raise("counters/symbol_error", 100, 3), IsEmpty());
  EXPECT_EQ(raise("counters/port_rcv_errors", 100, 1), kErrorsFired);
}

TEST_F(CounterAlarms, APauseStormMustLast) {
  const std::string paused = "ethtool/rx_prio3_pause_duration";
  EXPECT_THAT(raise(paused, 1'000'000, 20), IsEmpty());
  EXPECT_THAT(raise(paused, 4'000'000, 6), IsEmpty());
  EXPECT_EQ(raise(paused, 4'000'000, 1), kPauseFired);
  EXPECT_THAT(last.firing.at(0).summary, HasSubstr("80%"));
  EXPECT_THAT(steps(6), IsEmpty());
  EXPECT_EQ(step(), Lines{"resolved pause_storm mlx5_0/1"});
}

TEST_F(CounterAlarms, FramesStandInWherePausedTimeIsNotCounted) {
  EXPECT_EQ(raise("ethtool/tx_priority_3_xoff.nic", 100'000, 10), kPauseFired);
}

struct ResourceAlarms : testing::Test, SimulatedNode {
  Lines holding(const Holdings& holdings) {
    pass(1min);
    hold(holdings);
    return judge();
  }
  Lines grow(std::size_t each_minute, int minutes) {
    Lines lines;
    for (int i = 0; i < minutes; ++i) {
      regions += each_minute;
      std::ranges::copy(holding(with_process(with_process({}, 10, 500), 42, regions)),
                        std::back_inserter(lines));
    }
    return lines;
  }
  std::size_t regions = 1;
};

const Lines kLeakFired{"fired resource_leak mlx5_0"};
const Lines kLeakResolved{"resolved resource_leak mlx5_0"};
const Lines kLimitFired{"fired resource_limit mlx5_0"};

TEST_F(ResourceAlarms, ALeakNamesItsOwnerAndEndsWithIt) {
  EXPECT_EQ(grow(20, 15), kLeakFired);
  EXPECT_EQ(last.firing.at(0).owner, (AlarmOwner{42, "train", "slurm:42"}));
  Holdings cut;
  cut.incomplete[ResourceKind::mr] = kUnreadable;
  EXPECT_THAT(holding(cut), IsEmpty());
  EXPECT_EQ(holding(with_process({}, 10, 500)), kLeakResolved);
}

TEST_F(ResourceAlarms, ABurstAtTheStartIsNoLeak) {
  EXPECT_THAT(grow(1000, 5), IsEmpty());
  EXPECT_THAT(grow(0, 30), IsEmpty());
}

TEST_F(ResourceAlarms, ASlowLeakIsFoundInTimeAndResolvesWhenItStops) {
  EXPECT_THAT(grow(1, 90), IsEmpty());
  EXPECT_EQ(grow(1, 20), kLeakFired);
  restart();
  EXPECT_THAT(grow(0, 9), IsEmpty());
  EXPECT_EQ(grow(0, 9), kLeakResolved);
}

TEST_F(ResourceAlarms, TheDevicesLimitNamesTheLargestHolder) {
  device().limits = DeviceLimits{.max_mr = 100};
  EXPECT_THAT(holding(with_process({}, 1, 89)), IsEmpty());
  EXPECT_EQ(holding(with_process(with_process({}, 1, 10), 2, 80)), kLimitFired);
  EXPECT_EQ(last.firing.at(0).owner->pid, 2);
  device().limits = kUnreadable;
  EXPECT_THAT(holding({}), IsEmpty());
  device().limits = DeviceLimits{.max_mr = 100};
  EXPECT_EQ(holding({}), Lines{"resolved resource_limit mlx5_0"});
}

TEST_F(ResourceAlarms, ACgroupsLimitEndsWithTheCgroup) {
  Holdings holdings = with_process({}, 1, 10);
  holdings.cgroup_limits = {{"/train.service", "mlx5_0", 1U, 10U, 1U, 10U}};
  EXPECT_EQ(holding(holdings), kLimitFired);
  EXPECT_THAT(holding({.cgroup_failure = kUnreadable}), IsEmpty());
  EXPECT_EQ(holding({}), Lines{"resolved resource_limit mlx5_0"});
}

TEST_F(ResourceAlarms, MemlockEndsWithTheProcess) {
  Holdings holdings = with_process({}, 1, 10);
  holdings.owners[0].memlock_bytes = 40960U;
  EXPECT_EQ(holding(holdings), Lines{"fired resource_limit node"});
  holdings.owners[0].pinned_bytes = kUnreadable;
  EXPECT_THAT(holding(holdings), IsEmpty());
  EXPECT_EQ(holding({}), Lines{"resolved resource_limit node"});
}

}  // namespace
}  // namespace verbena::test
