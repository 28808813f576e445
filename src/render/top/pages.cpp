#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "render/top/panes.hpp"

namespace verbena::top {
namespace {

using HelpEntry = std::pair<const char*, const char*>;  // with no meaning, a heading

constexpr std::array<HelpEntry, 23> kHelpEntries{{
    {"KEYS", nullptr},
    {"left right", "sort the owners by another column (also < > s)"},
    {"r", "reverse their order"},
    {"g", "group them by job, or by process again"},
    {"up down", "scroll (also j k, page up, page down, home, end)"},
    {"tab", "scroll the ports instead of the owners, or back"},
    {"v", "show or fold SR-IOV virtual functions"},
    {"a", "every alarm with its remedy, and what could not be read"},
    {"space", "freeze the picture; sampling goes on"},
    {"? esc q", "this help; back; quit"},
    {"COLUMNS", nullptr},
    {"TX, RX", "bits a second; packets (p/s) where the device counts no bytes"},
    {"bars", "the share of the link's rate; for packets, of the recent peak"},
    {"HISTORY", "a mark for each sample, scaled to the peak shown; blank if unknown"},
    {"PAUSE", "the share of the time that the most paused priority was paused;"},
    {"", "pause frames a second where the device does not time them"},
    {"ERR/s", "errors a second; + means that a counter is stuck at its maximum"},
    {"MR BYTES", "the length of the registered memory regions"},
    {"+/MIN", "objects gained or lost a minute"},
    {"SENDS", "packets a second, or yes if too fast to count; recv; idle;"},
    {"", "error or stuck if one of its queue pairs is"},
    {"-", "this device does not offer the value, or it needs another sample"},
    {"?", "the value could not be read"},
}};

std::vector<Alarm> critical_first(std::vector<Alarm> alarms) {
  std::ranges::stable_sort(alarms, std::ranges::greater(), &Alarm::severity);
  return alarms;
}

Line alarm_title(const Alarm& alarm) {
  const bool critical = alarm.severity == AlarmSeverity::critical;
  Line line({critical ? "CRITICAL" : "WARNING ", critical ? Tone::bad : Tone::warning});
  return line.add({fmt::format(" {} {}", alarm.subject(), alarm.rule), Tone::heading});
}

Line problem_title(const Problem& problem) {
  return Line({"PROBLEM ", Tone::warning}).add({" " + problem.subject, Tone::heading});
}

Line page_heading(const char* text) {
  Line line(text);
  line.inverted = true;
  return line;
}

void add_paragraph(Lines& lines, const Cell& text, std::size_t columns) {
  for (Line& line : wrap(text, 2, columns)) lines.push_back(std::move(line));
}

}  // namespace

Lines alert_lines(const Screen& screen) {
  Lines lines;
  for (const Alarm& alarm : critical_first(screen.alarms)) {
    lines.push_back(alarm_title(alarm).add(": " + alarm.summary));
  }
  for (const Problem& problem : screen.problems) {
    const auto is_told = [&problem](const Alarm& alarm) { return alarm.subject() == problem.subject; };
    if (std::ranges::none_of(screen.alarms, is_told)) {
      lines.push_back(problem_title(problem).add(": " + problem.message));
    }
  }
  return lines;
}

Lines alarm_page(const Screen& screen, std::size_t columns) {
  Lines lines{page_heading("ALARMS")};
  if (screen.alarms.empty()) {
    add_paragraph(lines, screen.alarms_note.empty() ? "None is firing." : screen.alarms_note, columns);
  }
  for (const Alarm& alarm : critical_first(screen.alarms)) {
    lines.push_back(alarm_title(alarm).add({" since " + format_time(alarm.since), Tone::dim}));
    add_paragraph(lines, alarm.summary, columns);
    add_paragraph(lines, "Remedy: " + alarm.remedy, columns);
  }
  if (!screen.problems.empty()) lines.push_back(page_heading("PROBLEMS"));
  for (const Problem& problem : screen.problems) {
    lines.push_back(problem_title(problem));
    add_paragraph(lines, problem.message, columns);
  }
  return lines;
}

Lines help_page() {
  Lines lines;
  for (const auto& [term, meaning] : kHelpEntries) {
    lines.push_back(meaning == nullptr ? page_heading(term) : Line().field({term, Tone::heading}, 11));
    if (meaning != nullptr) lines.back().add(" ").add(meaning);
  }
  return lines;
}

}  // namespace verbena::top
