#include <algorithm>

#include "base/text.hpp"
#include "render/top/panes.hpp"

namespace verbena::top {
namespace {

constexpr std::array<std::string_view, kOwnerColumnCount> kOwnerHeadings{
    "PID", "COMMAND", "JOB", "DEVICE", "CTX",      "PD",    "CQ",
    "QP",  "CM_ID",   "SRQ", "MR",     "MR BYTES", "+/MIN", "SENDS"};
// What a narrow screen gives up, in this order.
constexpr std::array kExpendable{OwnerColumn::ctx,      OwnerColumn::srq,     OwnerColumn::cm_id,
                                 OwnerColumn::pd,       OwnerColumn::cq,      OwnerColumn::growth,
                                 OwnerColumn::mr_bytes, OwnerColumn::activity};
// A pod's name is 40 columns long, and these tell pods apart.
constexpr std::size_t kLeastNameColumns = 16;

using OwnerWidths = std::array<std::size_t, kOwnerColumnCount>;  // 0 for a column that is left out

std::size_t index_of(OwnerColumn column) { return static_cast<std::size_t>(column); }

bool holds_names(OwnerColumn column) {
  return column == OwnerColumn::command || column == OwnerColumn::job || column == OwnerColumn::device;
}

std::string owner_heading(OwnerColumn column, const View& view) {
  std::string heading(view.by_job && column == OwnerColumn::pid ? "PROCS"
                                                                : kOwnerHeadings.at(index_of(column)));
  if (column != view.sort) return heading;
  const bool ascending = holds_names(column) != view.reversed;
  if (view.glyphs == Glyphs::ascii) return heading + (ascending ? "^" : "v");
  return heading + (ascending ? "▲" : "▼");
}

OwnerWidths natural_widths(std::span<const OwnerRow* const> rows, const View& view) {
  OwnerWidths widths{};
  for (std::size_t i = 0; i < kOwnerColumnCount; ++i) {
    // Spare room keeps the columns still while numbers change.
    widths[i] = std::max<std::size_t>(kOwnerHeadings[i].size() + 1, 5);
    widths[i] = std::max(widths[i], display_width(owner_heading(static_cast<OwnerColumn>(i), view)));
    for (const OwnerRow* row : rows) {
      widths[i] = std::max(widths[i], display_width(printable(row->fields[i].cell.text)));
    }
  }
  return widths;
}

std::size_t excess_columns(const OwnerWidths& widths, std::size_t columns) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width == 0 ? 0 : width + 1;
  return total - std::min(total, columns + 1);
}

void narrow_names(OwnerWidths& widths, std::size_t least, std::size_t columns) {
  for (const OwnerColumn column : {OwnerColumn::job, OwnerColumn::command, OwnerColumn::device}) {
    std::size_t& width = widths.at(index_of(column));
    width -= std::min(excess_columns(widths, columns), width - std::min(width, least));
  }
}

OwnerWidths fitted_widths(std::span<const OwnerRow* const> rows, const View& view) {
  OwnerWidths widths = natural_widths(rows, view);
  for (const OwnerColumn column : kExpendable) {
    OwnerWidths narrowed = widths;
    narrow_names(narrowed, kLeastNameColumns, view.columns);
    if (excess_columns(narrowed, view.columns) == 0) return narrowed;
    if (column != view.sort) widths.at(index_of(column)) = 0;
  }
  narrow_names(widths, kLeastNameColumns / 2, view.columns);
  return widths;
}

Line owner_line(const OwnerRow& row, const OwnerWidths& widths) {
  Line line;
  for (std::size_t i = 0; i < kOwnerColumnCount; ++i) {
    const Align align = holds_names(static_cast<OwnerColumn>(i)) ? Align::left : Align::right;
    if (widths[i] != 0) line.field(row.fields[i].cell, widths[i], align);
  }
  return line;
}

}  // namespace

std::vector<const OwnerRow*> sorted_owners(const std::vector<OwnerRow>& rows, const View& view) {
  std::vector<const OwnerRow*> sorted;
  sorted.reserve(rows.size());
  for (const OwnerRow& row : rows) sorted.push_back(&row);
  std::ranges::stable_sort(sorted, [&view](const OwnerRow* first, const OwnerRow* second) {
    const OwnerField& a = (view.reversed ? *second : *first)[view.sort];
    const OwnerField& b = (view.reversed ? *first : *second)[view.sort];
    if (holds_names(view.sort)) return natural_less(a.cell.text, b.cell.text);
    if (!a.number || !b.number) return (*first)[view.sort].number.has_value();
    return *a.number > *b.number;
  });
  return sorted;
}

Lines owner_pane(std::span<const OwnerRow* const> shown, std::span<const OwnerRow* const> all,
                 const View& view) {
  const OwnerWidths widths = fitted_widths(all, view);
  OwnerRow headings;
  for (std::size_t i = 0; i < kOwnerColumnCount; ++i) {
    headings.fields[i].cell = owner_heading(static_cast<OwnerColumn>(i), view);
  }
  Lines lines{owner_line(headings, widths)};
  lines.front().inverted = true;
  for (const OwnerRow* row : shown) lines.push_back(owner_line(*row, widths));
  return lines;
}

}  // namespace verbena::top
