#include "unit/transfer/simulation.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"

namespace verbena::transfer {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr unsigned kDefaultSchedules = 500;
#else
constexpr unsigned kDefaultSchedules = 10'000;
#endif

// VERBENA_SCHEDULES sets a longer run. The seeds are 0, 1, 2 and so on, so each failure can be repeated.
std::uint64_t schedule_count() {
  const char* given = std::getenv("VERBENA_SCHEDULES");
  return parse_uint(given != nullptr ? given : "").value_or(kDefaultSchedules);
}

testing::AssertionResult holds(const Schedule& schedule, std::map<std::string, unsigned>& seen) {
  const Outcome outcome = simulate(schedule);
  for (const auto& [what, count] : outcome.seen) seen[what] += count;
  if (outcome.problems.empty()) return testing::AssertionSuccess();
  std::string text = fmt::format("seed {}", schedule.seed);
  for (const Injection& each : schedule.injections) {
    text += fmt::format(", fault {} on side {} and rail {} at step {}", static_cast<int>(each.fault),
                        each.side, each.rail, each.step);
  }
  return testing::AssertionFailure() << text << ": " << verbena::join(outcome.problems, "; ");
}

Schedule random_schedule(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  Schedule schedule{seed};
  const unsigned kinds = dice() % 2 == 0 ? kSurvivableFaults : kFaults;
  for (unsigned left = 1 + dice() % 8; left > 0; --left) {
    const auto step = static_cast<unsigned>(dice() % 5 == 0 ? 0 : dice() % 200);
    schedule.injections.push_back({step, static_cast<Fault>(dice() % kinds), static_cast<int>(dice() % 2),
                                   static_cast<unsigned>(dice() % 12)});
  }
  return schedule;
}

TEST(Simulation, RandomSchedulesDeliverOnceOrReportAnError) {
  std::map<std::string, unsigned> seen;
  for (std::uint64_t seed = 0; seed < schedule_count(); ++seed)
    ASSERT_TRUE(holds(random_schedule(seed), seen));
  for (const char* what :
       {"late write", "queued FIN(failed)", "outcome_unknown", "timed_out", "closed", "aborted", "peer_lost",
        "rail came back", "rail lost twice", "four rails carried", "fewer_rails for link", "tcp for link",
        "copy for memlock", "copy for cgroup", "copy for unpinnable", "smaller_fragments for memlock",
        "smaller_fragments for cgroup"}) {
    EXPECT_GT(seen[what], 0U) << "no schedule had: " << what;
    RecordProperty(what, static_cast<int>(seen[what]));
  }
}

// Odd seeds run under a limit from the start, so that the steps of retrying and copying are hit too.
TEST(Simulation, EveryFaultAtEveryStep) {
  std::map<std::string, unsigned> seen;
  std::uint64_t runs = 0;
  for (std::uint64_t seed = 0; runs < schedule_count(); ++seed) {
    Schedule base{seed};
    if (seed % 2 == 1) base.injections.push_back({0, Fault::cgroup, static_cast<int>(seed / 2 % 2)});
    const unsigned steps = simulate(base).steps;
    for (unsigned each = 0; each < (steps + 1) * kFaults * 2; ++each, ++runs) {
      Schedule schedule = base;
      schedule.injections.push_back({each / 2 / kFaults, static_cast<Fault>(each / 2 % kFaults),
                                     static_cast<int>(each % 2), static_cast<unsigned>(seed)});
      ASSERT_TRUE(holds(schedule, seen));
    }
  }
}

TEST(Simulation, ASeedRepeatsItsRun) {
  const Outcome first = simulate(random_schedule(7));
  const Outcome second = simulate(random_schedule(7));
  EXPECT_EQ(first.steps, second.steps);
  EXPECT_EQ(first.seen, second.seen);
}

}  // namespace
}  // namespace verbena::transfer
