#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "alarms/settings.hpp"
#include "derive/counters.hpp"
#include "model/alarm.hpp"
#include "model/snapshot.hpp"

namespace verbena {

struct FiringAlarm {
  Alarm alarm;
  WallTime announced;                 // when it last fired or repeated
  std::vector<std::string> evidence;  // the counters that must be readable for it to resolve
  bool operator==(const FiringAlarm&) const = default;
};

struct SeenPort {
  unsigned number = 1;
  std::optional<double> best_rate_gbps;
  bool operator==(const SeenPort&) const = default;
};

struct SeenDevice {
  std::string key;
  std::string name;
  bool in_kernel = true;
  bool is_virtual_function = false;
  std::vector<SeenPort> ports;  // those that were seen up, or down while meant to work
  bool operator==(const SeenDevice&) const = default;
};

// What outlives a restart.
struct AlarmMemory {
  std::vector<FiringAlarm> firing;
  std::vector<SeenDevice> devices;
  bool operator==(const AlarmMemory&) const = default;
};

// Turns a run of snapshots into alarms. It reads no clock and no file: time is the snapshot's.
class AlarmEngine {
 public:
  explicit AlarmEngine(AlarmSettings settings = {}, AlarmMemory memory = {});
  ~AlarmEngine();
  AlarmEngine(AlarmEngine&& other) noexcept;
  AlarmEngine& operator=(AlarmEngine&& other) noexcept;

  // Judges the next snapshot, which may hold readings that were judged before. Needs Parts::devices, and
  // for the resource rules Parts::resource_counts and Parts::owners.
  std::vector<AlarmEvent> update(const Snapshot& snapshot);
  // The same, given counters_of(snapshot).
  std::vector<AlarmEvent> update(const Snapshot& snapshot, const std::vector<PortCounters>& counters);
  // Oldest first.
  std::vector<Alarm> firing() const;
  const AlarmMemory& memory() const;

  // Both take effect at the next update, which resolves the alarms of a disabled rule or an excluded device.
  void configure(AlarmSettings settings);
  void watch_only(DeviceFilter filter);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace verbena
