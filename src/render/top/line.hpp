#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "render/table.hpp"

namespace verbena::top {

enum class Align : std::uint8_t { left, right };

// One row of the screen. Text is made printable as it is added.
class Line {
 public:
  Line() = default;
  explicit Line(const Cell& cell) { add(cell); }

  Line& add(const Cell& cell);
  // Adds the cell in exactly `columns`, after a space unless it is the first.
  Line& field(const Cell& cell, std::size_t columns, Align align = Align::left);
  // Cuts or pads the line to exactly `columns`.
  Line& fit(std::size_t columns);

  const std::vector<Cell>& cells() const { return cells_; }
  std::size_t width() const { return width_; }
  std::string text() const;

  bool inverted = false;  // drawn as a bar, which needs no colour

 private:
  void append(std::string printable_text, Tone tone);

  std::vector<Cell> cells_;
  std::size_t width_ = 0;
};

using Lines = std::vector<Line>;

// Breaks text at spaces into indented lines of at most `columns`.
Lines wrap(const Cell& cell, std::size_t indent, std::size_t columns);

}  // namespace verbena::top
