#pragma once

#include <map>
#include <string>

#include "alarms/docket.hpp"

namespace verbena {

// The devices that a node is known to have had, and the rule that misses one.
class Roster {
 public:
  explicit Roster(AlarmMemory& memory) : memory_(memory) {}

  // Adds new devices, follows renames, and forgets those that `filter` leaves out.
  void enrol(const Snapshot& snapshot, const DeviceFilter& filter);
  // Null for a device that was never read whole.
  SeenDevice* find(const Device& device);

  void judge_gone(const Snapshot& snapshot, const AlarmSettings& settings, const DeviceFilter& filter,
                  Docket& docket);

 private:
  SeenDevice& find_or_add(const Snapshot& snapshot, const Device& device);
  bool is_gone(const Snapshot& snapshot, const SeenDevice& seen);

  AlarmMemory& memory_;
  std::map<std::string, MonoTime> missed_;  // by key: the listing in which an absent device was first missed
};

// Null if the device is absent, or vanished while it was read.
const Device* find_present_device(const Snapshot& snapshot, std::string_view key);
// Every source has answered, failed or hung at least once. Before that, devices may be yet to be found.
bool is_first_read_over(const Snapshot& snapshot);

}  // namespace verbena
