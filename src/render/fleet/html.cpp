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
constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>verbena fleet</title>
<style>
body { font: 14px/1.45 system-ui, sans-serif; margin: 2em; color: #1d2329; background: #fff }
h1 { font-size: 1.5em; margin: 0 } h2 { font-size: 1.1em; margin: 1.8em 0 .4em; overflow-wrap: anywhere }
p, .dim { color: #5b6570 } p { margin: .3em 0 } section { overflow-x: auto; max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.list th, .list td { text-align: left; vertical-align: top; padding: .3em 1.4em .3em 0;
  border-bottom: 1px solid #e2e6ea }
.list th { font-size: .8em; color: #5b6570 } .list .right { text-align: right; white-space: nowrap }
.list .bad { color: #b3261e; font-weight: 600 } .list .warning { color: #8a5a00 }
.maps { display: flex; flex-wrap: wrap; column-gap: 3em }
.map th { font-weight: 400; font-size: 12px; white-space: nowrap; text-align: right; padding: 0 .5em }
.map thead th { vertical-align: bottom; text-align: center; padding: .4em 0 }
.map thead span { writing-mode: vertical-rl; transform: rotate(180deg) }
.map td, .key span { font-size: 12px; text-align: center; white-space: nowrap; padding: .35em .45em;
  min-width: 2em; border: 1px solid #fff }
.key { margin-top: 2em; color: inherit }
.heat-untested { background: #f1f3f5 } .heat-fine { background: #d7e9f5 }
.heat-mild { background: #fde3a7 } .heat-bad { background: #f39552 }
.heat-worst { background: #b3261e; color: #fff } .heat-failed { background: #2b1a1f; color: #fff }
</style></head><body>
<h1>verbena fleet</h1>
)";

constexpr std::string_view kHeatKey =
    R"(<p class="key"><span class="heat-fine">as usual</span><span class="heat-mild">a little worse</span>)"
    R"(<span class="heat-bad">worse</span><span class="heat-worst">much worse</span>)"
    R"(<span class="heat-failed">failed</span><span class="heat-untested">no data</span></p>)";

// For content and for attributes in double quotes.
std::string html_text(std::string_view raw) {
  std::string text;
  for (const char letter : printable(raw)) {
    const bool markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    text += markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return text;
}

std::string section_html(const Section& section) {
  constexpr EnumNames<Tone, 6> kTones{{"plain", "good", "warning", "bad", "dim", "heading"}};
  const auto right = [&section](std::size_t column) {
    return column < section.headings.size() && section.headings[column].starts_with('>');
  };
  std::string html = fmt::format("<section><h2>{}</h2>\n", html_text(section.title));
  if (section.rows.empty()) return html + "</section>\n";
  html += "<table class=\"list\"><tr>";
  for (std::size_t i = 0; i < section.headings.size(); ++i) {
    html += fmt::format("<th{}>{}</th>", right(i) ? " class=\"right\"" : "",
                        html_text(section.headings[i].substr(right(i) ? 1 : 0)));
  }
  for (const auto& row : section.rows) {
    html += "</tr>\n<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      html += fmt::format("<td class=\"{}{}\">{}</td>", kTones.name(row[i].tone), right(i) ? " right" : "",
                          html_text(row[i].text));
    }
  }
  return html + fmt::format("</tr></table><p>{}</p></section>\n", html_text(section.footnote));
}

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
  std::string html(kPageHead);
  html += fmt::format("<p>{}, version {}</p>\n", format_time(report.time), program_version());
  for (const Section& section : report_sections(report, {.rows = 2000, .name_bytes = 2000}))
    html += section_html(section);
  if (const std::vector<HeatMap> maps = heat_maps(report); !maps.empty()) {
    html += "<div class=\"maps\">\n";
    for (const HeatMap& map : maps) html += heat_map_html(map);
    html.append("</div>\n").append(kHeatKey);
  }
  return html + "\n</body></html>\n";
}

}  // namespace verbena::fleet
