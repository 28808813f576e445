#include "history/figures.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace verbena::history {
namespace {

// Drivers count either the resending or its causes, so all that a port has are added up.
Reading<double> retransmit_rate(const PortCounters& counters) {
  Reading<double> sum;
  for (const std::string_view name : {"retransmits", "ack_timeouts", "sequence_naks"}) {
    const CounterTrend trend = counters.get(name);
    if (!trend.total && !trend.total.failed()) continue;
    if (!trend.per_second) return trend.per_second;
    sum = *trend.per_second + (sum ? *sum : 0);
  }
  return sum;
}

}  // namespace

PerFigure<std::optional<Level>> read_levels(const PortCounters& counters) {
  PerFigure<std::optional<Level>> levels;
  const auto set = [&levels](Figure figure, const Reading<double>& value) {
    if (value) levels[figure] = Level{*value, *value};
  };
  set(Figure::transmit, counters.get("transmit_bytes").per_second);
  set(Figure::receive, counters.get("receive_bytes").per_second);
  set(Figure::pause_share, counters.pause_share());
  set(Figure::transmit_wait, counters.get("transmit_wait").per_second);
  set(Figure::retransmits, retransmit_rate(counters));
  set(Figure::errors, counters.group(CounterGroup::error).per_second);
  return levels;
}

std::optional<double> mean_of(const Period& period, Figure figure) {
  const auto& level = period.levels[figure];
  return level ? std::optional(level->mean) : std::nullopt;
}

std::string_view figure_label(Figure figure) {
  return EnumNames<Figure, kFigures.size()>{
      {"transmit", "receive", "paused", "transmit wait", "retransmits", "errors"}}
      .name(figure);
}

std::string format_figure(Figure figure, double value) {
  if (figure == Figure::transmit || figure == Figure::receive) return format_bit_rate(value);
  if (figure == Figure::pause_share)
    return value > 0 && value < 0.001 ? "<0.1%" : fmt::format("{:.1f}%", 100 * value);
  // One error in an hour must not read as none.
  return value > 0 && value < 0.1 ? "<0.1/s" : format_count(value) + "/s";
}

}  // namespace verbena::history
