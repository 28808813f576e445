#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "explain/log/symptom.hpp"

namespace verbena::explain {

// The search looks at six bytes at a time, side by side, so it is sure to meet only an anchor of this length.
inline constexpr std::size_t kShortestAnchor = 11;

struct Pattern {
  Symptom symptom;
  std::string_view anchor;      // the stable words of the message
  std::string_view also{};      // more that the line must hold
  std::uint8_t more_lines = 0;  // that belong to the message
};

// Of the patterns that fit a line, the first counts.
std::span<const Pattern> patterns();

}  // namespace verbena::explain
