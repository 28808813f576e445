#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fleet/report.hpp"

namespace verbena::fleet {

enum class Heat : std::uint8_t { untested, fine, mild, bad, worst, failed };

struct HeatCell {
  Heat heat = Heat::untested;
  std::string label;  // short enough for the cell
  std::string tooltip;
};

struct HeatMap {
  std::string title;
  std::string caption;
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  std::vector<HeatCell> cells;  // row by row

  HeatCell& at(std::size_t row, std::size_t column) { return cells.at(row * columns.size() + column); }
};

// A map has at most 64 rows and 64 columns, and takes the suspects first.
std::vector<HeatMap> heat_maps(const Report& report);

}  // namespace verbena::fleet
