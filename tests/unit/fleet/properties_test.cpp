#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>
#include <set>

#include "fleet/hostlist.hpp"
#include "unit/fleet/fabric.hpp"

namespace verbena::fleet {
namespace {

RC_GTEST_PROP(Schedule, MeetsEachPairOnceInAtMostNDisjointRounds, (std::uint64_t seed)) {
  const auto nodes = *rc::gen::inRange(2U, 40U);
  const std::vector<Round> rounds = schedule_rounds(nodes, UINT32_MAX, seed);
  std::set<Pair> met;
  for (const Round& round : rounds) {
    std::set<std::uint32_t> busy;
    for (const auto& [one, other] : round) {
      RC_ASSERT(busy.insert(one).second && busy.insert(other).second &&
                met.insert(std::minmax(one, other)).second);
    }
    RC_ASSERT(*busy.rbegin() < nodes);
  }
  RC_ASSERT(rounds.size() <= nodes && met.size() == nodes * (nodes - 1) / 2);
}

RC_GTEST_PROP(BlameRule, NamesTheOneSlowNodeThroughNoiseAndSampling, (std::uint64_t seed)) {
  const auto nodes = *rc::gen::inRange(3U, 30U);
  const auto slow = *rc::gen::inRange(0U, nodes);
  std::mt19937_64 random(seed);
  const auto speed = [&](const LinkResult& link) {
    return (touches(link, slow) ? 50 : 100) * std::uniform_real_distribution(0.85, 1.0)(random);
  };
  RC_ASSERT(verdict_of(fabric(nodes, 2, speed, *rc::gen::inRange(3U, 8U), seed)) ==
            fmt::format("node n{} r0,r1 both;", slow));
}

RC_GTEST_PROP(BlameRule, AccountsForEveryFailureOnce, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  std::size_t unexplained = 0;
  const LinkTest test = fabric(*rc::gen::inRange(2U, 9U), 2, [&](const LinkResult&) -> std::optional<double> {
    if (random() % 10 > seed % 10) return random() % 100;
    ++unexplained;
    return std::nullopt;
  });
  for (const Suspect& suspect : blame_links(test, 0.7).suspects) unexplained -= suspect.failed;
  RC_ASSERT(unexplained == 0U);
}

RC_GTEST_PROP(HostlistRule, ExpandingUndoesCompressing, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  std::set<std::string> names;
  for (auto count = 1 + random() % 60; count > 0; --count) {
    names.insert(fmt::format("{}{:0{}}{}", random() % 2 ? "gpu" : "r1n", 95 * (random() % 2) + random() % 12,
                             1 + random() % 3, random() % 4 ? "" : "-ib"));
  }
  const auto expanded = expand_hostlist(compress_hostlist({names.begin(), names.end()})).value();
  RC_ASSERT(expanded.size() == names.size() && std::set(expanded.begin(), expanded.end()) == names);
}

}  // namespace
}  // namespace verbena::fleet
