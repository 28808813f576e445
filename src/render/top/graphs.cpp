#include "render/top/graphs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

namespace verbena::top {
namespace {

constexpr std::array<std::string_view, 8> kUnicodeLevels{"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
constexpr std::array<std::string_view, 8> kAsciiLevels{"_", ".", ",", "-", "=", "+", "*", "#"};

std::string repeated(std::string_view glyph, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += glyph;
  return text;
}

// 0 for nothing, else from 1 to `steps`.
std::size_t steps_for(double share, std::size_t steps) {
  if (!(share > 0) || steps == 0) return 0;
  const double rounded = std::round(std::min(share, 1.0) * static_cast<double>(steps));
  return std::max<std::size_t>(static_cast<std::size_t>(rounded), 1);
}

}  // namespace

double peak_of(const Samples& samples, std::size_t count) {
  double peak = 0;
  for (std::size_t i = samples.size() - std::min(count, samples.size()); i < samples.size(); ++i) {
    peak = std::max(peak, samples[i].value_or(0));
  }
  return peak;
}

std::string bar(double share, std::size_t columns, Glyphs glyphs) {
  return repeated(glyphs == Glyphs::unicode ? "■" : "#", steps_for(share, columns));
}

std::string bar_track(std::size_t columns, Glyphs glyphs) {
  return repeated(glyphs == Glyphs::unicode ? "·" : ".", columns);
}

std::string sparkline(const Samples& samples, std::size_t columns, Glyphs glyphs) {
  const auto& levels = glyphs == Glyphs::unicode ? kUnicodeLevels : kAsciiLevels;
  const std::size_t shown = std::min(columns, samples.size());
  const double peak = peak_of(samples, shown);
  std::string text(columns - shown, ' ');
  for (std::size_t i = samples.size() - shown; i < samples.size(); ++i) {
    text += samples[i] ? levels.at(peak > 0 ? steps_for(*samples[i] / peak, levels.size() - 1) : 0) : " ";
  }
  return text;
}

}  // namespace verbena::top
