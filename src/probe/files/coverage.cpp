#include "probe/files/coverage.hpp"

namespace verbena::probe::files {

bool Coverage::add(Range range) {
  constexpr std::size_t kMostIslands = 1U << 18U;
  if (range.size() == 0) return true;
  const auto next = islands_.lower_bound(range.begin);
  std::uint64_t& end_before = next == islands_.begin() ? prefix_ : std::prev(next)->second;
  const bool has_next = next != islands_.end();
  if (range.begin < end_before || (has_next && next->first < range.end)) return false;
  if (has_next && next->first == range.end) {
    range.end = next->second;
    islands_.erase(next);
  }
  if (end_before == range.begin) {
    end_before = range.end;
    return true;
  }
  return islands_.size() < kMostIslands && islands_.emplace(range.begin, range.end).second;
}

}  // namespace verbena::probe::files
