#include "agent/schedule.hpp"

#include <algorithm>

#include "config/config.hpp"

namespace verbena {

std::vector<Need> own_needs(const AgentConfig& config) {
  using namespace std::chrono_literals;
  const Duration interval = config.interval.value_or(AgentConfig::kDefaultInterval);
  // So many intervals, kept within bounds, and never less than one.
  const auto paced = [&](int intervals, Duration least, Duration most) {
    return interval * std::max<Duration::rep>(std::clamp(interval * intervals, least, most) / interval, 1);
  };
  // Parts::caller opens each device, so it goes with the rarest reads.
  return {{Parts::counters | Parts::resource_counts, interval},
          {Parts::configuration | Parts::rds, config.configuration_interval.value_or(paced(12, 10s, 5min))},
          {Parts::owners, config.owners_interval.value_or(paced(6, 1s, 5min))},
          {Parts::firmware | Parts::caller, config.firmware_interval.value_or(paced(120, 1min, 1h))}};
}

Schedule::Schedule(const std::vector<Need>& needs, MonoTime start) {
  std::vector<Need> by_period = needs;
  std::ranges::stable_sort(by_period, {}, &Need::period);
  Parts taken = Parts::none;
  for (const auto& [parts, period] : by_period) {
    const auto rest = static_cast<Parts>(static_cast<unsigned>(parts) & ~static_cast<unsigned>(taken));
    if (rest != Parts::none)
      slots_.push_back({{rest, std::max(period, AgentConfig::kShortestInterval)}, start});
    taken = taken | parts;
  }
}

Parts Schedule::take_due(MonoTime now) {
  Parts parts = Parts::none;
  for (auto& [need, due] : slots_) {
    if (due > now) continue;
    parts = parts | need.parts;
    due += need.period * ((now - due) / need.period + 1);
  }
  return parts;
}

MonoTime Schedule::next() const {
  return slots_.empty() ? MonoTime::max() : std::ranges::min(slots_, {}, &Slot::due).due;
}

}  // namespace verbena
