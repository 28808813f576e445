#pragma once

#include <memory>
#include <vector>

#include "alarms/active_alarms.hpp"
#include "derive/tracker.hpp"

namespace verbena {

// What outlives a restart.
struct AlarmMemory {
  std::vector<FiringAlarm> firing;
  std::vector<SeenDevice> devices;

  bool operator==(const AlarmMemory&) const = default;
};

// One snapshot, derived and judged. Slow parts are read less often than rounds come, so a reading may be one
// that the last round had: compare its time, or its shared_ptr.
struct Round {
  std::shared_ptr<const Snapshot> snapshot;
  std::shared_ptr<const NodeState> node;
  Verdict verdict;                 // without its passes
  std::vector<Alarm> firing;       // oldest first
  std::vector<AlarmEvent> events;  // since the last round, in order
};

// Takes each snapshot of a run down the data path, for the agent and `top`. It reads no clock and no file.
class Watcher {
 public:
  explicit Watcher(AlarmMemory memory = {})
      : tracker_({}, std::move(memory.devices)), alarms_(std::move(memory.firing)) {
    configure({});
  }

  // Takes effect at the next update, which resolves the alarms of a disabled rule or an excluded device.
  void configure(AlarmSettings settings, DeriveOptions options = {});
  Round update(Snapshot snapshot);
  AlarmMemory memory() const { return {alarms_.firing(), tracker_.seen()}; }

 private:
  AlarmSettings settings_;
  NodeTracker tracker_;
  ActiveAlarms alarms_;
};

}  // namespace verbena
