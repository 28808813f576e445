#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace verbena::fleet {

using Pair = std::pair<std::uint32_t, std::uint32_t>;
// No node is in two pairs of a round.
using Round = std::vector<Pair>;

// How many rounds it takes for each node to meet each other once: one less than the nodes, or as many if they
// are odd, since one then rests in each round.
std::uint32_t full_round_count(std::uint32_t nodes);

// The first `rounds` of those. The seed shuffles the nodes, so that a sample does not keep to one switch.
std::vector<Round> schedule_rounds(std::uint32_t nodes, std::uint32_t rounds, std::uint64_t seed);

}  // namespace verbena::fleet
