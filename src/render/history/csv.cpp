#include <fmt/core.h>

#include "base/text.hpp"
#include "history/figures.hpp"
#include "render/history/report.hpp"

namespace verbena::history {
namespace {

// RFC 4180. A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe.
std::string csv_text(std::string_view raw) {
  std::string text = printable(raw);
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

template <class T>
std::string csv_number(const std::optional<T>& number) {
  return number ? fmt::format("{}", *number) : "";
}

// An empty cell is unknown, as elsewhere.
std::string csv_jobs(const Jobs& jobs) {
  if (!jobs) return "";
  return jobs->empty() ? "none" : csv_text(join(*jobs, " "));
}

std::string csv_increases(const std::optional<Increases>& increases) {
  if (!increases) return "";
  return increases->empty() ? "none" : csv_text(format_increases(*increases));
}

std::string timeline_csv(const std::vector<Event>& timeline) {
  std::string text = "time,kind,device,port,name,state,value,message,jobs\n";
  for (const Event& event : timeline) {
    text += fmt::format("{},{},{},{},{},{},{},{},{}\n", format_time(event.time), csv_text(event.kind),
                        csv_text(event.device), csv_number(event.port), csv_text(event.name),
                        csv_text(event.state), csv_number(event.value), csv_text(event.message),
                        csv_jobs(event.jobs));
  }
  return text;
}

std::string periods_csv(const std::vector<Period>& periods) {
  std::string text = "end,seconds,device,port,state,rate_gbps,";
  for (const Figure figure : kFigures) text += fmt::format("{0},peak_{0},", to_string(figure));
  text += "jobs,senders,increases\n";
  for (const Period& period : periods) {
    text += fmt::format("{},{},{},{},{},{},", format_time(period.end), to_seconds(period.length),
                        csv_text(period.device), period.port, period.state ? to_string(*period.state) : "",
                        csv_number(period.rate_gbps));
    for (const auto& level : period.levels.values) {
      text += level ? fmt::format("{},{},", level->mean, level->peak) : ",,";
    }
    text += fmt::format("{},{},{}\n", csv_jobs(period.jobs), csv_jobs(period.senders),
                        csv_increases(period.increases));
  }
  return text;
}

}  // namespace

std::string render_csv(const Report& report) {
  return report.query.step ? periods_csv(report.periods) : timeline_csv(report.timeline);
}

}  // namespace verbena::history
