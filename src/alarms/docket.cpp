#include "alarms/docket.hpp"

#include <algorithm>
#include <utility>

namespace verbena {

void Docket::open(const Snapshot& snapshot, bool quiet) {
  wall_ = snapshot.time;
  now_ = snapshot.monotonic;
  quiet_ = quiet;
  for (Doubt& doubt : doubts_) doubt.renewed = false;
}

std::vector<AlarmEvent> Docket::close() {
  std::erase_if(doubts_, [](const Doubt& doubt) { return !doubt.renewed; });
  return std::exchange(events_, {});
}

void Docket::bad(AlarmRule rule, const AlarmPlace& place, std::string summary,
                 std::optional<AlarmOwner> owner) {
  const RuleSettings& settings = settings_.of(rule);
  if (!settings.enabled || quiet_) return;
  Alarm alarm{.rule = rule,
              .severity = settings.severity,
              .device = std::string(place.device),
              .device_key = std::string(place.device_key),
              .port = place.port,
              .detail = std::string(place.detail),
              .owner = std::move(owner),
              .summary = std::move(summary),
              .remedy = std::string(alarm_remedy(rule)),
              .since = wall_,
              .first_device = std::string(place.device)};
  if (const std::size_t index = find(rule, place); index < firing_.size()) {
    refresh(firing_[index], std::move(alarm));
  } else if (has_held(alarm.id(), true, settings.fire_after)) {
    events_.push_back({AlarmChange::fired, wall_, alarm});
    firing_.push_back({std::move(alarm), wall_});
  }
}

void Docket::fine(AlarmRule rule, const AlarmPlace& place) {
  if (const std::size_t index = find(rule, place); index < firing_.size()) clear(index);
}

void Docket::fine_where(AlarmRule rule, const std::function<bool(const Alarm&)>& is_fine) {
  for (std::size_t index = firing_.size(); index-- > 0;) {
    if (firing_[index].alarm.rule == rule && is_fine(firing_[index].alarm)) clear(index);
  }
}

void Docket::withdraw_where(const std::function<bool(const Alarm&)>& is_unwatched) {
  for (std::size_t index = firing_.size(); index-- > 0;) {
    if (is_unwatched(firing_[index].alarm)) resolve(index);
  }
}

bool Docket::is_firing(AlarmRule rule, const AlarmPlace& place) const {
  return find(rule, place) < firing_.size();
}

std::vector<std::string>* Docket::evidence(AlarmRule rule, const AlarmPlace& place) {
  const std::size_t index = find(rule, place);
  return index < firing_.size() ? &firing_[index].evidence : nullptr;
}

std::size_t Docket::find(AlarmRule rule, const AlarmPlace& place) const {
  const auto found = std::ranges::find_if(firing_, [&](const FiringAlarm& each) {
    const Alarm& alarm = each.alarm;
    return alarm.rule == rule && alarm.port == place.port && alarm.device_key == place.device_key &&
           alarm.detail == place.detail;
  });
  return static_cast<std::size_t>(found - firing_.begin());
}

bool Docket::has_held(std::string id, bool bad, Duration long_enough) {
  if (long_enough <= Duration::zero()) return true;
  const auto found =
      std::ranges::find_if(doubts_, [&](const Doubt& doubt) { return doubt.bad == bad && doubt.id == id; });
  if (found == doubts_.end()) {
    doubts_.push_back({std::move(id), bad, now_});
    return false;
  }
  const bool held = now_ - found->since >= long_enough;
  found->renewed = !held;
  return held;
}

void Docket::refresh(FiringAlarm& firing, Alarm latest) {
  firing.alarm.summary = std::move(latest.summary);
  firing.alarm.owner = std::move(latest.owner);
  // Reminders go by the wall clock, so that a restart does not bring one forward. That clock may be set back.
  firing.announced = std::min(firing.announced, wall_);
  const Duration repeat = settings_.of(latest.rule).repeat;
  if (repeat <= Duration::zero() || wall_ - firing.announced < repeat) return;
  firing.announced = wall_;
  events_.push_back({AlarmChange::repeated, wall_, firing.alarm});
}

void Docket::clear(std::size_t index) {
  const Alarm& alarm = firing_[index].alarm;
  if (has_held(alarm.id(), false, settings_.of(alarm.rule).clear_after)) resolve(index);
}

void Docket::resolve(std::size_t index) {
  events_.push_back({AlarmChange::resolved, wall_, std::move(firing_[index].alarm)});
  firing_.erase(firing_.begin() + static_cast<std::ptrdiff_t>(index));
}

}  // namespace verbena
