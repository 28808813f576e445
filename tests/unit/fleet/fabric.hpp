#pragma once

#include <fmt/core.h>

#include <functional>

#include "base/text.hpp"
#include "fleet/blame.hpp"
#include "probe/pairwise/schedule.hpp"

namespace verbena::fleet {

using LinkSpeed = std::function<std::optional<double>(const LinkResult&)>;

// A test of nodes n0, n1, ... on rails r0, r1, ..., in which each link has the speed that it is given.
inline LinkTest fabric(std::uint32_t nodes, std::uint32_t rails, const LinkSpeed& speed,
                       std::uint32_t rounds = UINT32_MAX, std::uint64_t seed = 1) {
  LinkTest test;
  for (std::uint32_t node = 0; node < nodes; ++node) test.nodes.push_back(fmt::format("n{}", node));
  for (std::uint32_t rail = 0; rail < rails; ++rail) {
    test.rails.push_back(fmt::format("r{}", rail));
    for (const Round& round : schedule_rounds(nodes, rounds, seed)) {
      for (const auto& [one, other] : round)
        test.results.insert(test.results.end(), {{rail, one, other}, {rail, other, one}});
    }
  }
  for (LinkResult& result : test.results) result.bytes_per_second = speed(result);
  return test;
}

inline bool touches(const LinkResult& result, std::uint32_t node) {
  return result.from == node || result.to == node;
}

// "node n2 r0,r1 both;"
inline std::string verdict_of(const LinkTest& test) {
  std::string text;
  for (const Suspect& suspect : blame_links(test, 0.7).suspects) {
    text += fmt::format("{} {} {} {};", to_string(suspect.scope), join(suspect.nodes, ","),
                        join(suspect.rails, ","), to_string(suspect.direction));
  }
  return text;
}

}  // namespace verbena::fleet
