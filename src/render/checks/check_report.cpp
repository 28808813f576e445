#include "render/checks/check_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "faults/checks.hpp"

namespace verbena {
namespace {

struct StatusLook {
  CheckStatus status;
  std::string_view word;
  int number;
  Tone tone;
};

// In the table's order. 77 is automake's number for a skip; 1 and 3 are the exit statuses.
constexpr std::array<StatusLook, 6> kStatusLooks{{{CheckStatus::pass, "PASS", 0, Tone::good},
                                                  {CheckStatus::skip, "SKIP", 77, Tone::dim},
                                                  {CheckStatus::known, "KNOWN", 4, Tone::warning},
                                                  {CheckStatus::warn, "WARN", 2, Tone::warning},
                                                  {CheckStatus::unknown, "UNKNOWN", 3, Tone::warning},
                                                  {CheckStatus::fail, "FAIL", 1, Tone::bad}}};

std::ptrdiff_t count_of(const std::vector<Finding>& findings, CheckStatus status) {
  return std::ranges::count(findings, status, &Finding::status);
}

std::string status_counts(const std::vector<Finding>& findings) {
  std::vector<std::string> parts;
  for (const StatusLook& look : kStatusLooks) {
    if (const auto count = count_of(findings, look.status))
      parts.push_back(fmt::format("{} {}", count, to_string(look.status)));
  }
  return join(parts, ", ");
}

std::string check_header(const Snapshot& snapshot, const Style& style) {
  std::vector<std::string> drivers;
  std::vector<std::string> devices;
  for (const Device& device : snapshot.devices) {
    devices.push_back(device.name);
    if (device.driver && std::ranges::count(drivers, *device.driver) == 0) drivers.push_back(*device.driver);
  }
  Table table;
  table.add({"Host:", cell(snapshot.host.hostname)});
  table.add({"Kernel:", cell(snapshot.host.kernel)});
  table.add({"rdma-core:", cell(snapshot.host.rdma_core)});
  table.add({"Driver:", drivers.empty() ? "-" : join(drivers, " ")});
  table.add({"Device:", devices.empty() ? "-" : join(devices, " ")});
  return table.render(style);
}

std::string finding_rows(const Finding& finding, const StatusLook& look, const Style& style) {
  std::string test = fmt::format("{} {}: {}", finding.id, finding.subject, finding.observed);
  if (finding.status != CheckStatus::pass && finding.status != CheckStatus::skip)
    test += "; expected " + finding.expected;
  std::string rows = fmt::format("{} | {:>6} | {}\n", style.paint(fmt::format("{:<7}", look.word), look.tone),
                                 look.number, printable(test));
  const std::string note =
      finding.status == CheckStatus::known ? "Known issue: " + finding.known_issue : finding.remedy;
  if (!note.empty()) rows += fmt::format("{:7} | {:6} |   {}\n", "", "", printable(note));
  return rows;
}

void write_finding(JsonWriter& json, const Finding& finding) {
  json.begin_object()
      .field("id", finding.id)
      .field("subject", finding.subject)
      .field("status", finding.status);
  json.field("observed", finding.observed)
      .field("expected", finding.expected)
      .field("remedy", finding.remedy);
  json.field("required", finding.required);
  if (finding.status == CheckStatus::known) json.field("known_issue", finding.known_issue);
  json.end();
}

}  // namespace

std::string render_check_table(const Snapshot& snapshot, const std::vector<Finding>& findings,
                               const Style& style, bool quiet) {
  std::string text =
      check_header(snapshot, style) + "\n" + style.paint("Result  | Status | Test", Tone::heading) + "\n";
  for (const StatusLook& look : kStatusLooks) {
    if (quiet && (look.status == CheckStatus::pass || look.status == CheckStatus::skip)) continue;
    for (const Finding& finding : findings) {
      if (finding.status == look.status) text += finding_rows(finding, look, style);
    }
  }
  const CheckStatus result = overall_result(findings);
  const char* verdict = result == CheckStatus::pass   ? "Ready"
                        : result == CheckStatus::fail ? "Not ready"
                                                      : "Undecided";
  const Tone tone = std::ranges::find(kStatusLooks, result, &StatusLook::status)->tone;
  return text + fmt::format("\n{}: {}\n", style.paint(verdict, tone), status_counts(findings));
}

std::string render_check_json(const Snapshot& snapshot, const std::vector<Finding>& findings) {
  JsonWriter json;
  json.begin_document().field("result", overall_result(findings)).field("time", format_time(snapshot.time));
  json.field("hostname", snapshot.host.hostname).field("kernel", snapshot.host.kernel);
  json.field("rdma_core", snapshot.host.rdma_core).begin_array("devices");
  for (const Device& device : snapshot.devices) {
    json.begin_object()
        .field("name", device.name)
        .field("driver", device.driver)
        .field("firmware", device.firmware)
        .end();
  }
  json.end().begin_object("counts");
  for (const StatusLook& look : kStatusLooks)
    json.field(to_string(look.status), count_of(findings, look.status));
  json.end().begin_array("checks");
  for (const Finding& finding : findings) write_finding(json, finding);
  return json.finish();
}

std::string render_check_line(const std::vector<Finding>& findings, std::size_t most_bytes) {
  const CheckStatus result = overall_result(findings);
  const auto decides = [result](const Finding& finding) {
    return finding.status == result && (result == CheckStatus::fail || finding.required);
  };
  std::string line = "RDMA is ready: " + status_counts(findings);
  std::string end = "\n";
  if (result != CheckStatus::pass) {
    const Finding& first = *std::ranges::find_if(findings, decides);
    line = printable(fmt::format("{} {}: {}{}", first.id, first.subject,
                                 result == CheckStatus::fail ? "" : "unknown: ", first.observed));
    if (const auto count = std::ranges::count_if(findings, decides); count > 1)
      end = fmt::format(" (+{} more)\n", count - 1);
  }
  // Callers cut by bytes, and scontrol strips double quotes.
  std::ranges::replace_if(line, [](char c) { return static_cast<unsigned char>(c) > '~'; }, '?');
  std::ranges::replace(line, '"', '\'');
  if (line.size() + end.size() > most_bytes) line = line.substr(0, most_bytes - end.size() - 3) + "...";
  return line + end;
}

}  // namespace verbena
