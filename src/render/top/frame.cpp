#include "render/top/frame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "render/top/panes.hpp"

namespace verbena::top {
namespace {

constexpr std::size_t kMostAlertLines = 3;
constexpr std::size_t kLeastOwnerLines = 4;
constexpr std::size_t kWantedOwnerLines = 8;

void append(Lines& lines, Lines more) { std::ranges::move(more, std::back_inserter(lines)); }

// The part of a list that `room` lines show. If that is not all of it, one line is kept to say so.
template <class T>
std::span<const T> scrolled(const std::vector<T>& items, std::size_t room, std::size_t& first) {
  const std::size_t count = items.size() <= room ? items.size() : room - 1;
  first = std::min(first, items.size() - count);
  return std::span(items).subspan(first, count);
}

void add_position(Lines& lines, std::size_t first, std::size_t count, std::size_t total, bool has_focus) {
  if (count == total) return;
  const char* hint = has_focus ? "up and down scroll" : "tab, then up and down, to scroll";
  lines.emplace_back(
      Cell(fmt::format("({}-{} of {}; {})", first + 1, first + count, total, hint), Tone::dim));
}

Line title_line(const Screen& screen, const View& view) {
  const auto active = std::ranges::count_if(screen.ports, &PortRow::is_active);
  const auto functions = std::ranges::count_if(screen.ports, &PortRow::is_virtual_function);
  Line line({screen.host.empty() ? "verbena top" : screen.host, Tone::heading});
  if (!screen.time) return line;
  line.add(fmt::format("  {} of {} active", active, counted(screen.ports.size(), "port")));
  if (functions != 0) line.add(" (" + counted(static_cast<std::size_t>(functions), "VF") + ")");
  if (!screen.alarms.empty()) line.add({"  " + counted(screen.alarms.size(), "alarm"), Tone::bad});
  const Cell clock = view.frozen ? Cell("FROZEN " + format_time(*screen.time).substr(11), Tone::warning)
                                 : Cell(format_time(*screen.time), Tone::dim);
  return line.fit(view.columns - clock.text.size() - 1).add(" ").add(clock);
}

Line key_line(const View& view) {
  using Keys = std::vector<std::pair<const char*, const char*>>;
  const Keys main{{"q", "quit"},   {"?", "help"},    {"a", "alarms"},
                  {"< >", "sort"}, {"r", "reverse"}, {"g", view.by_job ? "processes" : "jobs"}};
  Line line;
  for (const auto& [key, meaning] : view.page == Page::main ? main : Keys{{"q", "quit"}, {"esc", "back"}}) {
    line.add({key, Tone::heading}).add({fmt::format(" {}  ", meaning), Tone::dim});
  }
  return line;
}

// A node whose only devices are virtual functions, as in a guest, shows them.
std::vector<const PortRow*> unfolded_ports(const Screen& screen, const View& view) {
  const bool all = view.virtual_functions || std::ranges::all_of(screen.ports, &PortRow::is_virtual_function);
  std::vector<const PortRow*> ports;
  for (const PortRow& port : screen.ports) {
    if (all || !port.is_virtual_function) ports.push_back(&port);
  }
  return ports;
}

Lines ports_within(const Screen& screen, View& view, std::size_t room) {
  if (screen.ports.empty()) return {Line("No RDMA port was found.")};
  const std::vector<const PortRow*> ports = unfolded_ports(screen, view);
  const bool tall = 2 * ports.size() < room;
  const auto shown = scrolled(ports, room - 1, view.first_port);
  Lines lines = port_pane(shown, ports, tall, view);
  add_position(lines, view.first_port, shown.size(), ports.size(), view.focus == Pane::ports);
  return lines;
}

Lines owners_within(const Screen& screen, View& view, std::size_t room) {
  const std::vector<const OwnerRow*> owners =
      sorted_owners(view.by_job ? screen.jobs : screen.processes, view);
  const bool has_note = !screen.owners_note.empty() || owners.empty();
  const auto shown = scrolled(owners, room - (has_note ? 2 : 1), view.first_owner);
  Lines lines = owner_pane(shown, owners, view);
  add_position(lines, view.first_owner, shown.size(), owners.size(), view.focus == Pane::owners);
  if (has_note) {
    lines.emplace_back(
        Cell(screen.owners_note.empty() ? "Nothing holds resources." : screen.owners_note, Tone::dim));
  }
  return lines;
}

Lines alerts_within(const Screen& screen, std::size_t room) {
  Lines lines = alert_lines(screen);
  if (lines.size() > room) {
    const std::size_t hidden = lines.size() - room + 1;
    lines.resize(room - 1);
    lines.emplace_back(Cell(fmt::format("{} more; a shows all", hidden), Tone::warning));
  }
  return lines;
}

Lines main_page(const Screen& screen, View& view, std::size_t room) {
  if (!screen.time) return {Line("Reading the devices...")};
  Lines lines;
  if (!screen.headroom.empty()) lines.emplace_back(screen.headroom);
  Lines alerts = alerts_within(screen, std::min(kMostAlertLines, room / 4));
  const std::size_t panes = room - lines.size() - alerts.size();
  // Kept whatever the number of owners, so that the ports stay in place as jobs come and go.
  const std::size_t owners_room = std::clamp(panes / 2, kLeastOwnerLines, kWantedOwnerLines);
  append(lines, ports_within(screen, view, panes - owners_room));
  if (room - lines.size() - alerts.size() > owners_room) lines.emplace_back();
  append(lines, owners_within(screen, view, room - lines.size() - alerts.size()));
  lines.resize(room - alerts.size());
  append(lines, std::move(alerts));
  return lines;
}

Lines text_page(const Lines& text, View& view, std::size_t room) {
  const auto shown = scrolled(text, room, view.first_page_line);
  Lines lines(shown.begin(), shown.end());
  add_position(lines, view.first_page_line, shown.size(), text.size(), true);
  return lines;
}

Lines page_within(const Screen& screen, View& view, std::size_t room) {
  if (view.page == Page::main) return main_page(screen, view, room);
  return text_page(view.page == Page::help ? help_page() : alarm_page(screen, view.columns), view, room);
}

}  // namespace

Lines draw_frame(const Screen& screen, View& view) {
  Lines lines;
  if (view.columns < kLeastColumns || view.rows < kLeastRows) {
    lines = wrap(fmt::format("Too small: top needs {}x{}.", kLeastColumns, kLeastRows), 0, view.columns);
  } else {
    lines.push_back(title_line(screen, view));
    append(lines, page_within(screen, view, view.rows - 2));
    lines.resize(view.rows - 1);
    lines.push_back(key_line(view));
  }
  lines.resize(view.rows);
  for (Line& line : lines) line.fit(view.columns);
  return lines;
}

std::string frame_as_text(const Screen& screen, View view, const Style& style) {
  Lines lines{title_line(screen, view)};
  if (!screen.headroom.empty()) lines.emplace_back(screen.headroom);
  append(lines, ports_within(screen, view, SIZE_MAX));
  lines.emplace_back();
  append(lines, owners_within(screen, view, SIZE_MAX));
  append(lines, alert_lines(screen));
  std::string text;
  for (const Line& line : lines) {
    for (const Cell& cell : line.cells())
      text += style.paint(cell.text, line.inverted ? Tone::heading : cell.tone);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace verbena::top
