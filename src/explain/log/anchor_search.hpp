#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "explain/log/patterns.hpp"

namespace verbena::explain {

// Of a longer line, only this much before and after an anchor is read.
inline constexpr std::size_t kLineReach = 2048;

struct LineMatch {
  const Pattern* pattern = nullptr;
  std::size_t start = 0;
  std::size_t end = 0;
};

// The first line that fits a pattern, among those with an anchor that starts from `from` and before `limit`.
// A carriage return ends a line too. The time taken does not grow with the number of patterns.
std::optional<LineMatch> find_line(std::string_view text, std::size_t from, std::size_t limit);

}  // namespace verbena::explain
