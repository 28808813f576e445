#include <fmt/core.h>

#include "base/enum_names.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "render/fleet/heat_maps.hpp"
#include "render/fleet/report.hpp"
#include "render/fleet/sections.hpp"

namespace verbena::fleet {
namespace {

// The heat colours darken as they worsen, so they can be told apart without seeing red and green.
constexpr std::string_view kMapStyle = R"(.maps { display: flex; flex-wrap: wrap; column-gap: 3em }
.map th { font-weight: 400; font-size: 12px; white-space: nowrap; text-align: right; padding: 0 .5em }
.map thead th { vertical-align: bottom; text-align: center; padding: .4em 0 }
.map thead span { writing-mode: vertical-rl; transform: rotate(180deg) }
.map td, .key span { font-size: 12px; text-align: center; white-space: nowrap; padding: .35em .45em;
  min-width: 2em; border: 1px solid #fff }
.key { margin-top: 2em; color: inherit }
.heat-untested { background: #f1f3f5 } .heat-fine { background: #d7e9f5 }
.heat-mild { background: #fde3a7 } .heat-bad { background: #f39552 }
.heat-worst { background: #b3261e; color: #fff } .heat-failed { background: #2b1a1f; color: #fff }
)";

constexpr std::string_view kHeatKey =
    R"(<p class="key"><span class="heat-fine">as usual</span><span class="heat-mild">a little worse</span>)"
    R"(<span class="heat-bad">worse</span><span class="heat-worst">much worse</span>)"
    R"(<span class="heat-failed">failed</span><span class="heat-untested">no data</span></p>)";

std::string heat_map_html(const HeatMap& map) {
  constexpr EnumNames<Heat, 6> kHeats{{"untested", "fine", "mild", "bad", "worst", "failed"}};
  std::string html = fmt::format("<section><h2>{}</h2><p>{}</p>\n<table class=\"map\"><thead><tr><th></th>",
                                 html_text(map.title), html_text(map.caption));
  for (const std::string& column : map.columns)
    html += fmt::format("<th scope=\"col\"><span>{}</span></th>", html_text(column));
  html += "</tr></thead>\n";
  auto cell = map.cells.begin();
  for (const std::string& row : map.rows) {
    html += fmt::format("<tr><th scope=\"row\">{}</th>", html_text(row));
    for (std::size_t column = 0; column < map.columns.size(); ++column, ++cell) {
      html += fmt::format("<td class=\"heat-{}\"{}>{}</td>", kHeats.name(cell->heat),
                          cell->tooltip.empty() ? "" : " title=\"" + html_text(cell->tooltip) + "\"",
                          html_text(cell->label));
    }
    html += "</tr>\n";
  }
  return html + "</table></section>\n";
}

}  // namespace

std::string render_html(const Report& report) {
  std::string html = fmt::format("<p>{}, version {}</p>\n", format_time(report.time), program_version());
  for (const Section& section : report_sections(report, {.rows = 2000, .name_bytes = 2000}))
    html += section_html(section);
  if (const std::vector<HeatMap> maps = heat_maps(report); !maps.empty()) {
    html += "<div class=\"maps\">\n";
    for (const HeatMap& map : maps) html += heat_map_html(map);
    html.append("</div>\n").append(kHeatKey);
  }
  return page_html("verbena fleet", kMapStyle, html);
}

}  // namespace verbena::fleet
