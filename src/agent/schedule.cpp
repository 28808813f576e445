#include "agent/schedule.hpp"

#include <algorithm>
#include <utility>

#include "config/config.hpp"

namespace verbena {
namespace {

constexpr Parts kGiveRates = Parts::counters | Parts::placement;

Parts without(Parts parts, Parts others) {
  return static_cast<Parts>(static_cast<unsigned>(parts) & ~static_cast<unsigned>(others));
}

}  // namespace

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
          {Parts::owners | Parts::activity, config.owners_interval.value_or(paced(6, 1s, 5min))},
          {Parts::cables, config.cable_interval.value_or(paced(12, 10s, 5min))},
          {Parts::firmware | Parts::caller | Parts::all_cables | Parts::labels,
           config.firmware_interval.value_or(paced(120, 1min, 1h))}};
}

Schedule::Schedule(const std::vector<Need>& needs, MonoTime start) {
  std::vector<Need> by_period = needs;
  std::ranges::stable_sort(by_period, {}, &Need::period);
  Parts taken = Parts::none;
  for (const auto& [parts, period] : by_period) {
    const Parts rest = without(parts, taken);
    if (rest != Parts::none)
      slots_.push_back({{rest, std::max(period, AgentConfig::kShortestInterval)}, start});
    taken = taken | parts;
  }
}

void Schedule::continue_from(const Schedule& old) {
  for (Slot& slot : slots_) {
    const Parts paced = has(slot.need.parts, kGiveRates) ? slot.need.parts & kGiveRates : slot.need.parts;
    for (const Slot& earlier : old.slots_) {
      if (has(earlier.need.parts, paced)) slot.last = std::max(slot.last, earlier.last);
    }
    if (!slot.last) continue;
    slot.due = *slot.last + slot.need.period;
    extra_ = extra_ | without(slot.need.parts, kGiveRates);
  }
}

Parts Schedule::take_due(MonoTime now) {
  Parts parts = std::exchange(extra_, Parts::none);
  for (auto& [need, due, last] : slots_) {
    if (due > now) continue;
    parts = parts | need.parts;
    due += need.period * ((now - due) / need.period);
    // A sample that comes very late stands for the next one too, which would follow it too closely.
    if (has(need.parts, kGiveRates) && now - due > need.period / 2) due += need.period;
    last = due;
    due += need.period;
  }
  return parts;
}

MonoTime Schedule::next() const {
  if (extra_ != Parts::none) return {};
  return slots_.empty() ? MonoTime::max() : std::ranges::min(slots_, {}, &Slot::due).due;
}

}  // namespace verbena
