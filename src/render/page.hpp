#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "render/table.hpp"

// HTML pages that stand alone, and run no script.
namespace verbena {

// A part of a report in words, for the terminal and the page alike.
struct Section {
  std::string title;
  std::vector<std::string> headings;  // as for Table
  std::vector<std::vector<Cell>> rows;
  std::string footnote;
};

// For content and for attributes in double quotes.
std::string html_text(std::string_view raw);
std::string section_html(const Section& section);
// `style` adds to that of the sections.
std::string page_html(std::string_view title, std::string_view style, std::string_view body);

}  // namespace verbena
