#pragma once

#include <string>
#include <vector>

#include "fleet/report.hpp"
#include "render/table.hpp"

namespace verbena::fleet {

// A part of the report in words, for the terminal and the page alike.
struct Section {
  std::string title;
  std::vector<std::string> headings;  // as for Table
  std::vector<std::vector<Cell>> rows;
  std::string footnote;
};

// Past these, the rest is counted.
struct ListLimits {
  std::size_t rows = 0;
  std::size_t name_bytes = 0;  // of a list of nodes or rails
};

std::vector<Section> report_sections(const Report& report, const ListLimits& room);

// "1 node", "2 nodes"
std::string counted(std::size_t count, std::string_view noun);
// "pcie width"
std::string spaced(std::string_view name);

}  // namespace verbena::fleet
