#include "probe/pairwise/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace verbena::fleet {

std::uint32_t full_round_count(std::uint32_t nodes) { return nodes < 2 ? 0 : nodes - 1 + nodes % 2; }

// The circle method: the seats of a ring pair off around one seat, which meets the node outside the ring.
std::vector<Round> schedule_rounds(std::uint32_t nodes, std::uint32_t rounds, std::uint64_t seed) {
  std::vector<std::uint32_t> seats(nodes);
  std::iota(seats.begin(), seats.end(), 0);
  std::ranges::shuffle(seats, std::mt19937_64(seed));
  const std::uint32_t ring = full_round_count(nodes);
  std::vector<Round> schedule(std::min(rounds, ring));
  for (std::uint32_t pivot = 0; pivot < schedule.size(); ++pivot) {
    if (ring < nodes) schedule[pivot].emplace_back(seats[pivot], seats[ring]);
    for (std::uint32_t step = 1; step <= ring / 2; ++step) {
      schedule[pivot].emplace_back(seats[(pivot + step) % ring], seats[(pivot + ring - step) % ring]);
    }
  }
  return schedule;
}

}  // namespace verbena::fleet
