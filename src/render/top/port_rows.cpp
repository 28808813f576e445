#include "render/top/port_rows.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "derive/counters.hpp"
#include "derive/ports.hpp"

namespace verbena::top {
namespace {

constexpr double kBytesPerGigabit = 1e9 / 8;
constexpr double kNotablePauseShare = 0.01;

bool is_offered(const CounterTrend& trend) { return trend.total.known() || trend.total.failed(); }

Flow flow_of(const PortCounters& counters, const std::string& direction, const Port& port, Samples& history) {
  const CounterTrend bytes = counters.get(direction + "_bytes");
  const bool in_bytes = is_offered(bytes);
  const Reading<double> rate = in_bytes ? bytes.per_second : counters.get(direction + "_packets").per_second;
  history.push_back(rate.optional());
  if (history.size() > PortRows::kHistoryLength) history.pop_front();

  Flow flow{.history = history};
  flow.rate = cell(rate, [in_bytes](double value) {
    return in_bytes ? format_bit_rate(value) : format_count(value) + " p/s";
  });
  if (const auto capacity = capacity_gbps(port); in_bytes && rate && capacity && *capacity > 0) {
    flow.link_share = *rate / (*capacity * kBytesPerGigabit);
  }
  return flow;
}

Cell state_cell(const Device& device, const Port& port) {
  if (device.failure) return {device.failure->cause == Cause::timed_out ? "hung" : "unknown", Tone::bad};
  Cell state = cell(port.state);
  if (port.state.is(PortState::active)) {
    state.tone = Tone::good;
  } else if (port.state) {
    state.tone = is_meant_to_work(port) ? Tone::bad : Tone::dim;
  }
  return state;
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

PortRow port_row(const Device& device, const Port& port, Samples& transmit, Samples& receive) {
  const PortCounters counters(port);
  const auto capacity = capacity_gbps(port);
  const bool has_rate = capacity && !port.state.is(PortState::down);  // A dead link keeps its nominal rate.
  return {.name = port_name(device, port),
          .is_virtual_function = device.is_virtual_function(),
          .is_active = !device.failure && port.state.is(PortState::active),
          .state = state_cell(device, port),
          .link_rate = {has_rate ? fmt::format("{:g} Gb/s", *capacity) : "", Tone::dim},
          .transmit = flow_of(counters, "transmit", port, transmit),
          .receive = flow_of(counters, "receive", port, receive),
          .pause = pause_cell(counters),
          .errors = errors_cell(counters)};
}

}  // namespace

std::vector<PortRow> PortRows::update(const Snapshot& snapshot) {
  auto before = std::exchange(past_, {});
  std::vector<PortRow> rows;
  for (const Device& device : snapshot.devices) {
    if (device.ports.empty() && device.failure) {
      rows.push_back({.name = device.name, .state = state_cell(device, {})});
    }
    for (const Port& port : device.ports) {
      Past& past = past_[{device.key, port.number}] = std::move(before[{device.key, port.number}]);
      rows.push_back(port_row(device, port, past.transmit, past.receive));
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
