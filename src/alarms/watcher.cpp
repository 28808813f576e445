#include "alarms/watcher.hpp"

#include "faults/judge.hpp"

namespace verbena {

void Watcher::configure(AlarmSettings settings, DeriveOptions options) {
  options.boot_grace = settings.boot_grace;
  tracker_.configure(with_windows(std::move(options), settings.thresholds));
  settings_ = std::move(settings);
}

Round Watcher::update(Snapshot snapshot) {
  Round round{std::make_shared<const Snapshot>(std::move(snapshot))};
  round.node = tracker_.update(round.snapshot);
  round.verdict = judge(
      *round.node,
      {.thresholds = settings_.thresholds, .keeps_passes = false, .keeps_doubts = !alarms_.firing().empty()});
  round.events = alarms_.update(*round.node, round.verdict, settings_);
  for (const FiringAlarm& each : alarms_.firing()) round.firing.push_back(each.alarm);
  return round;
}

}  // namespace verbena
