#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "render/checks/check_report.hpp"

namespace verbena {
namespace {

// XML has no way at all to write control characters, U+FFFE or U+FFFF.
std::string xml_text(std::string_view raw) {
  const std::string text = printable(raw);
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.compare(i, 3, "\xEF\xBF\xBE") == 0 || text.compare(i, 3, "\xEF\xBF\xBF") == 0) {
      escaped += "\xEF\xBF\xBD";
      i += 2;
      continue;
    }
    switch (text[i]) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += text[i];
    }
  }
  return escaped;
}

// The element that marks the case, so that a CI server's verdict is the exit status's.
std::string_view junit_mark(const Finding& finding) {
  switch (finding.status) {
    case CheckStatus::fail: return "failure";
    case CheckStatus::unknown: return finding.required ? "error" : "skipped";
    case CheckStatus::skip:
    case CheckStatus::known: return "skipped";
    default: return "";
  }
}

std::string junit_case(const Finding& finding) {
  std::string message = fmt::format("{}: {}", to_string(finding.status), finding.observed);
  if (!finding.expected.empty()) message += "; expected " + finding.expected;
  if (finding.status == CheckStatus::known) message += "; " + finding.known_issue;
  const std::string_view mark = junit_mark(finding);
  const std::string body =
      mark.empty()
          ? fmt::format("<system-out>{}{}{}</system-out>", xml_text(message),
                        finding.remedy.empty() ? "" : "\n", xml_text(finding.remedy))
          : fmt::format("<{0} message=\"{1}\">{2}</{0}>", mark, xml_text(message), xml_text(finding.remedy));
  return fmt::format("    <testcase classname=\"{0}\" name=\"{0} {1}\">\n      {2}\n    </testcase>\n",
                     xml_text(finding.id), xml_text(finding.subject), body);
}

}  // namespace

std::string render_check_junit(const Snapshot& snapshot, const std::vector<Finding>& findings) {
  const auto count = [&findings](std::string_view mark) {
    return std::ranges::count(findings, mark, junit_mark);
  };
  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")",
                                         findings.size(), count("failure"), count("error"), count("skipped"));
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n"
      "  <testsuite name=\"verbena check\" {0} hostname=\"{1}\" timestamp=\"{2}\">\n",
      counts, xml_text(cell(snapshot.host.hostname).text), format_time(snapshot.time).substr(0, 19));
  for (const Finding& finding : findings) text += junit_case(finding);
  return text + "  </testsuite>\n</testsuites>\n";
}

}  // namespace verbena
