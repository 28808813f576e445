#include "render/top/port_rows.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "render/status/cells.hpp"

namespace verbena::top {
namespace {

constexpr double kBytesPerGigabit = 1e9 / 8;
constexpr double kNotablePauseShare = 0.01;

bool is_offered(const CounterTrend& trend) { return trend.total.known() || trend.total.failed(); }

Flow flow_of(const PortView& view, const std::string& direction, Samples& history) {
  const PortCounters& counters = view.counters;
  const CounterTrend bytes = counters.get(direction + "_bytes");
  const bool in_bytes = is_offered(bytes);
  const Reading<double> rate = in_bytes ? bytes.per_second : counters.get(direction + "_packets").per_second;
  history.push_back(rate.optional());
  if (history.size() > PortRows::kHistoryLength) history.pop_front();

  Flow flow{.history = history};
  flow.rate = cell(rate, [in_bytes](double value) {
    return in_bytes ? format_bit_rate(value) : format_count(value) + " p/s";
  });
  if (const auto& capacity = view.capacity_gbps; in_bytes && rate && capacity && *capacity > 0) {
    flow.link_share = *rate / (*capacity * kBytesPerGigabit);
  }
  return flow;
}

Cell failure_cell(const Error& failure) {
  return {failure.cause == Cause::timed_out ? "hung" : "unknown", Tone::bad};
}

Cell pause_cell(const PortCounters& counters) {
  const Reading<double> share = counters.pause_share();
  if (share) {
    return {fmt::format("{:.1f}%", *share * 100), *share >= kNotablePauseShare ? Tone::warning : Tone::plain};
  }
  const Reading<double> sent = counters.get("transmit_pause_frames").per_second;
  const Reading<double> received = counters.get("receive_pause_frames").per_second;
  if (sent && received) return format_count(*sent + *received) + "/s";
  return unknown_cell(sent.failed() ? sent.error() : received.failed() ? received.error() : share.error());
}

Cell errors_cell(const PortCounters& counters) {
  const CounterTrend errors = counters.group(CounterGroup::error);
  if (!errors.per_second) return unknown_cell(errors.per_second.error());
  const Tone tone = *errors.per_second > 0 ? Tone::bad : errors.saturated ? Tone::warning : Tone::plain;
  return {format_count(*errors.per_second) + (errors.saturated ? "+" : ""), tone};
}

// A read that is late leaves the last readings in the snapshot. They are not the present.
void mark_stale(PortRow& row) {
  for (Flow* flow : {&row.transmit, &row.receive}) {
    flow->link_share.reset();
    flow->history.back().reset();
  }
  row.transmit.rate = row.receive.rate = row.pause = row.errors = Cell("?", Tone::warning);
}

PortRow port_row(const PortView& view, Samples& transmit, Samples& receive) {
  const Device& device = view.device;
  const bool has_rate = view.capacity_gbps && !view.is_down();  // A dead link keeps its nominal rate.
  return {.name = view.name,
          .is_virtual_function = device.is_virtual_function(),
          .is_active = !device.failure && view.is_active(),
          .state = device.failure ? failure_cell(*device.failure)
                   : view.state   ? port_state_cell(view)
                                  : cell(view.state),
          .link_rate = {device.moved_to             ? "moved"
                        : view.role != Role::fabric ? std::string(to_string(view.role))
                        : has_rate                  ? format_gbps(*view.capacity_gbps)
                                                    : "",
                        Tone::dim},
          .transmit = flow_of(view, "transmit", transmit),
          .receive = flow_of(view, "receive", receive),
          .pause = pause_cell(view.counters),
          .errors = errors_cell(view.counters)};
}

}  // namespace

std::vector<PortRow> PortRows::update(const NodeState& node) {
  auto before = std::exchange(past_, {});
  std::vector<PortRow> rows;
  for (const DeviceView& owner : node.devices) {
    const Device& device = owner.device;
    if (device.ports.empty() && device.failure) {
      rows.push_back({.name = device.name, .state = failure_cell(*device.failure)});
    }
    for (const PortView& view : owner.ports) {
      const Port& port = view.port;
      Past& past = past_[{device.key, port.number}] = std::move(before[{device.key, port.number}]);
      rows.push_back(port_row(view, past.transmit, past.receive));
      // NPUs are read more seldom than the screen is drawn, so their last rates stand.
      if (device.failure || (device.in_kernel && past.sampled == port.counters.time)) {
        mark_stale(rows.back());
        past.transmit.back() = past.receive.back() = std::nullopt;
      }
      past.sampled = port.counters.time;
    }
  }
  return rows;
}

}  // namespace verbena::top
