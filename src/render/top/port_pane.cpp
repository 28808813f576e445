#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "render/top/panes.hpp"

namespace verbena::top {
namespace {

constexpr std::size_t kStateColumns = 8;
constexpr std::size_t kRateColumns = 10;
constexpr std::size_t kShareColumns = 4;
constexpr std::size_t kPauseColumns = 6;
constexpr std::size_t kErrorColumns = 6;
constexpr double kNearlyFull = 0.9;

struct PortLayout {
  Glyphs glyphs = Glyphs::unicode;
  std::size_t name = 0;
  std::size_t bar = 0;
  std::size_t history = 0;
};

PortLayout port_layout(std::span<const PortRow* const> ports, bool tall, const View& view) {
  PortLayout layout{.glyphs = view.glyphs, .name = 4};
  for (const PortRow* port : ports) layout.name = std::max(layout.name, display_width(printable(port->name)));
  layout.name = std::min(layout.name, view.columns / 4);
  // Each layout has nine fields, and so eight spaces.
  const std::size_t fixed = layout.name + kStateColumns + kRateColumns + kPauseColumns + kErrorColumns + 8 +
                            (tall ? 2 + kShareColumns : kRateColumns);
  const std::size_t spare = view.columns - std::min(view.columns, fixed);
  layout.bar = std::min<std::size_t>(tall ? spare * 2 / 5 : spare * 3 / 10, 40);
  layout.history = spare - layout.bar * (tall ? 1 : 2);
  return layout;
}

// Without a share of the link, the bar compares the rate with its recent peak.
void add_flow(Line& line, const Flow& flow, const PortLayout& layout) {
  line.field(flow.rate, kRateColumns, Align::right);
  if (flow.history.empty() || !flow.history.back()) {
    line.field({}, layout.bar);
    return;
  }
  const double peak = peak_of(flow.history, flow.history.size());
  const double share = flow.link_share.value_or(peak > 0 ? *flow.history.back() / peak : 0);
  const std::string filled = bar(share, layout.bar, layout.glyphs);
  line.add({" " + filled, flow.link_share > kNearlyFull ? Tone::warning : Tone::good});
  line.add({bar_track(layout.bar - display_width(filled), layout.glyphs), Tone::dim});
}

void add_health(Line& line, const Cell& pause, const Cell& errors) {
  line.field(pause, kPauseColumns, Align::right).field(errors, kErrorColumns, Align::right);
}

Samples both_directions(const PortRow& port) {
  Samples sum = port.transmit.history;
  for (std::size_t i = 0; i < sum.size(); ++i) {
    const auto received = i < port.receive.history.size() ? port.receive.history[i] : std::nullopt;
    sum[i] = sum[i] && received ? std::optional(*sum[i] + *received) : std::nullopt;
  }
  return sum;
}

Line short_port_line(const PortRow& port, const PortLayout& layout) {
  Line line;
  line.field({port.name, Tone::heading}, layout.name).field(port.state, kStateColumns);
  add_flow(line, port.transmit, layout);
  add_flow(line, port.receive, layout);
  line.field(sparkline(both_directions(port), layout.history, layout.glyphs), layout.history);
  add_health(line, port.pause, port.errors);
  return line;
}

Line direction_line(const PortRow& port, bool transmit, const PortLayout& layout) {
  const Flow& flow = transmit ? port.transmit : port.receive;
  Line line;
  line.field({transmit ? port.name : "", Tone::heading}, layout.name);
  line.field(transmit ? port.state : port.link_rate, kStateColumns);
  line.field({transmit ? "tx" : "rx", Tone::dim}, 2);
  add_flow(line, flow, layout);
  const std::string share = flow.link_share ? fmt::format("{:.0f}%", *flow.link_share * 100) : "";
  line.field(share, kShareColumns, Align::right);
  line.field(sparkline(flow.history, layout.history, layout.glyphs), layout.history);
  if (transmit) add_health(line, port.pause, port.errors);
  return line;
}

Line port_heading(bool tall, const PortLayout& layout) {
  Line line;
  line.field("PORT", layout.name).field("STATE", kStateColumns);
  if (tall) {
    line.field({}, 2).field("RATE", kRateColumns, Align::right).field({}, layout.bar);
    line.field("LINK", kShareColumns, Align::right);
  } else {
    for (const char* name : {"TX", "RX"}) line.field(name, kRateColumns, Align::right).field({}, layout.bar);
  }
  line.field("HISTORY", layout.history);
  add_health(line, "PAUSE", "ERR/s");
  line.inverted = true;
  return line;
}

}  // namespace

Lines port_pane(std::span<const PortRow* const> shown, std::span<const PortRow* const> all, bool tall,
                const View& view) {
  const PortLayout layout = port_layout(all, tall, view);
  Lines lines{port_heading(tall, layout)};
  for (const PortRow* port : shown) {
    lines.push_back(tall ? direction_line(*port, true, layout) : short_port_line(*port, layout));
    if (tall) lines.push_back(direction_line(*port, false, layout));
  }
  return lines;
}

}  // namespace verbena::top
