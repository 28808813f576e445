#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

namespace verbena::top {

enum class Glyphs : std::uint8_t { unicode, ascii };

// Oldest first, with a gap wherever the rate was unknown.
using Samples = std::deque<std::optional<double>>;

// The greatest of the last `count` samples, or 0.
double peak_of(const Samples& samples, std::size_t count);

// The filled part of a bar that is `columns` wide when `share` is 1. Any share above 0 shows.
std::string bar(double share, std::size_t columns, Glyphs glyphs);
// The unfilled part.
std::string bar_track(std::size_t columns, Glyphs glyphs);

// The last `columns` samples, the newest at the right, scaled to their own peak. A gap is blank, and only 0
// gets the lowest mark.
std::string sparkline(const Samples& samples, std::size_t columns, Glyphs glyphs);

}  // namespace verbena::top
