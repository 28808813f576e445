#include "render/page.hpp"

#include <fmt/core.h>

#include "base/enum_names.hpp"
#include "base/text.hpp"

namespace verbena {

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

std::string page_html(std::string_view title, std::string_view style, std::string_view body) {
  constexpr std::string_view kSectionStyle =
      R"(body { font: 14px/1.45 system-ui, sans-serif; margin: 2em; color: #1d2329; background: #fff }
h1 { font-size: 1.5em; margin: 0 } h2 { font-size: 1.1em; margin: 1.8em 0 .4em; overflow-wrap: anywhere }
p, .dim { color: #5b6570 } p { margin: .3em 0 } section { overflow-x: auto; max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.list th, .list td { text-align: left; vertical-align: top; padding: .3em 1.4em .3em 0;
  border-bottom: 1px solid #e2e6ea }
.list th { font-size: .8em; color: #5b6570 } .list .right { text-align: right; white-space: nowrap }
.list .bad { color: #b3261e; font-weight: 600 } .list .warning { color: #8a5a00 }
)";
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>
{1}{2}</style></head><body>
<h1>{0}</h1>
{3}
</body></html>
)",
                     html_text(title), kSectionStyle, style, body);
}

}  // namespace verbena
