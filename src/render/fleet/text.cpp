#include "render/fleet/report.hpp"
#include "render/fleet/sections.hpp"

namespace verbena::fleet {

std::string render_text(const Report& report, const Style& style) {
  std::string text;
  for (const Section& section : report_sections(report, {.rows = 100, .name_bytes = 60})) {
    text += (text.empty() ? "" : "\n") + style.paint(section.title, Tone::heading) + "\n";
    Table table(section.headings);
    for (const auto& row : section.rows) table.add(row);
    if (!table.empty()) text += table.render(style, "  ");
    if (!section.footnote.empty()) text += "  " + section.footnote + "\n";
  }
  return text;
}

}  // namespace verbena::fleet
