#include "render/top/line.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace verbena::top {
namespace {

// As much as fits, with a "~" where some is missing.
std::string clipped(const std::string& text, std::size_t columns) {
  if (display_width(text) <= columns) return text;
  if (columns == 0) return "";
  std::size_t bytes = 0;
  for (std::size_t used = 0;;) {
    const std::string_view rest = std::string_view(text).substr(bytes);
    const std::size_t length = std::max<std::size_t>(utf8_length(rest), 1);
    used += display_width(rest.substr(0, length));
    if (used >= columns) return text.substr(0, bytes) + "~";
    bytes += length;
  }
}

}  // namespace

void Line::append(std::string printable_text, Tone tone) {
  width_ += display_width(printable_text);
  if (!printable_text.empty()) cells_.emplace_back(std::move(printable_text), tone);
}

Line& Line::add(const Cell& cell) {
  append(printable(cell.text), cell.tone);
  return *this;
}

Line& Line::field(const Cell& cell, std::size_t columns, Align align) {
  const std::string text = clipped(printable(cell.text), columns);
  const std::size_t padding = columns - display_width(text);
  append(std::string((width_ == 0 ? 0 : 1) + (align == Align::right ? padding : 0), ' '), Tone::plain);
  append(text, cell.tone);
  append(std::string(align == Align::left ? padding : 0, ' '), Tone::plain);
  return *this;
}

Line& Line::fit(std::size_t columns) {
  if (width_ > columns) {
    const std::vector<Cell> whole = std::exchange(cells_, {});
    width_ = 0;
    for (const Cell& cell : whole) {
      const bool is_last = width_ + display_width(cell.text) >= columns;
      const bool is_blank = trim(cell.text).empty();
      append(is_last && is_blank ? "" : clipped(cell.text, columns - width_), cell.tone);
      if (is_last) break;
    }
  }
  append(std::string(columns - width_, ' '), Tone::plain);
  return *this;
}

std::string Line::text() const {
  std::string result;
  for (const Cell& cell : cells_) result += cell.text;
  return result;
}

Lines wrap(const Cell& cell, std::size_t indent, std::size_t columns) {
  Lines lines;
  const std::string text = printable(cell.text);
  for (const std::string_view word : split_words(text)) {
    const bool fits = !lines.empty() && lines.back().width() + 1 + display_width(word) <= columns;
    if (!fits) lines.emplace_back(Cell(std::string(indent, ' ')));
    lines.back().add({(fits ? " " : "") + std::string(word), cell.tone});
  }
  return lines;
}

}  // namespace verbena::top
