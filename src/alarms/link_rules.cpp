#include <fmt/core.h>

#include <algorithm>

#include "alarms/port_rules.hpp"
#include "base/units.hpp"
#include "derive/ports.hpp"

namespace verbena {
namespace {

const ExpectedPort* find_expected(const AlarmSettings& settings, const std::string& device, unsigned number) {
  const auto found = std::ranges::find_if(settings.expected, [&](const ExpectedPort& port) {
    return port.port == number && port.device == device;
  });
  return found == settings.expected.end() ? nullptr : &*found;
}

const ExpectedPort* find_expected(const PortCase& at) {
  return find_expected(at.settings, at.device.name, at.port.number);
}

std::string describe_lost_link(const Port& port) {
  const std::string state = *port.state == PortState::down
                                ? "the link is down"
                                : fmt::format("the port is {}, not active", to_string(*port.state));
  return port.physical_state ? fmt::format("{} (physical state {})", state, *port.physical_state) : state;
}

void judge_rate(const PortCase& at, SeenPort& seen) {
  // Rates are decimal text, and a bond's is a sum of them.
  constexpr double kRounding = 1e-6;
  const Reading<double> capacity = capacity_gbps(at.port);
  if (!capacity) return;
  seen.best_rate_gbps = std::max(seen.best_rate_gbps.value_or(0), *capacity);
  const ExpectedPort* expected = find_expected(at);
  const bool given = expected != nullptr && expected->rate_gbps;
  const double usual = given ? *expected->rate_gbps : *seen.best_rate_gbps;
  if (*capacity + kRounding >= usual * at.settings.rate_share) {
    at.docket.fine(AlarmRule::rate_degraded, at.place());
    return;
  }
  at.docket.bad(AlarmRule::rate_degraded, at.place(),
                fmt::format("the link runs at {:g} Gb/s, below the {:g} Gb/s {}", *capacity, usual,
                            given ? "expected" : "that it had"));
}

}  // namespace

void judge_link(const PortCase& at, SeenDevice& seen) {
  if (!at.port.state) return;
  const auto known = std::ranges::find(seen.ports, at.port.number, &SeenPort::number);
  const bool was_seen = known != seen.ports.end();
  if (*at.port.state == PortState::active) {
    at.docket.fine(AlarmRule::link_down, at.place());
    judge_rate(at, was_seen ? *known : seen.ports.emplace_back(SeenPort{at.port.number}));
    return;
  }
  const bool meant = is_meant_to_work(at.port);
  if (!was_seen && !meant && find_expected(at) == nullptr) {
    at.docket.fine(AlarmRule::link_down, at.place());
    return;
  }
  at.docket.bad(AlarmRule::link_down, at.place(), describe_lost_link(at.port));
  // The signs that a port is meant to work can go with its link, which must not end the alarm.
  if (!was_seen && meant && at.docket.is_firing(AlarmRule::link_down, at.place())) {
    seen.ports.push_back({at.port.number});
  }
}

void judge_absent_ports(const Snapshot& snapshot, const AlarmSettings& settings, Docket& docket) {
  const auto lacks = [](const Device* device, unsigned port) {
    return device != nullptr && !device->failure && !device->ports.empty() &&
           device->find_port(port) == nullptr;
  };
  for (const ExpectedPort& expected : settings.expected) {
    if (const Device* device = snapshot.find_device(expected.device); lacks(device, expected.port)) {
      docket.bad(AlarmRule::link_down, {device->key, device->name, expected.port},
                 "this port is expected, but the device does not have it");
    }
  }
  docket.fine_where(AlarmRule::link_down, [&](const Alarm& alarm) {
    return alarm.port && lacks(snapshot.find_device(alarm.device), *alarm.port) &&
           find_expected(settings, alarm.device, *alarm.port) == nullptr;
  });
}

void FlapRule::count(const PortCase& at) {
  const Duration window = at.settings.flap_window;
  // Links bounce while a node boots.
  const bool counts = !at.docket.quiet();
  if (const Reading<std::uint64_t> total = at.counters.get("link_downed").total) {
    if (counts && last_total_ && *total > *last_total_) {
      counted_.add(at.now, static_cast<double>(*total - *last_total_), window);
    }
    last_total_ = *total;
  }
  if (!at.port.state) return;
  const bool up = *at.port.state == PortState::active;
  if (counts && was_up_ && !up) observed_.add(at.now, 1, window);
  was_up_ = up;
}

void FlapRule::judge(const PortCase& at) {
  count(at);
  const Duration window = at.settings.flap_window;
  const double downs = std::max(counted_.sum(at.now, window), observed_.sum(at.now, window));
  if (!at.port.state) {
    watched_since_.reset();
  } else if (!watched_since_) {
    watched_since_ = at.now;
  }
  if (downs >= at.settings.flap_count) {
    at.docket.bad(AlarmRule::link_flapping, at.place(),
                  fmt::format("the link went down {:.0f} times in {}", downs, format_duration(window)));
  } else if (downs == 0 && watched_since_ && at.now - *watched_since_ >= window) {
    at.docket.fine(AlarmRule::link_flapping, at.place());
  }
}

}  // namespace verbena
