#pragma once

#include <optional>
#include <string>
#include <vector>

#include "derive/counters.hpp"
#include "derive/resources/changes.hpp"
#include "model/snapshot.hpp"

namespace verbena {

// A value that differs. Something that one side does not have at all is "none".
struct StateChange {
  std::string subject;  // "host", "mlx5_0", "mlx5_0/1"
  std::string field;
  Reading<std::string> before;
  Reading<std::string> after;
};

struct PortMovement {
  unsigned number = 0;
  std::vector<CommonTrend> common;
  std::vector<RawTrend> raw;  // only those known to have risen
};

struct DeviceMovement {
  std::string name;  // the later one
  std::vector<PortMovement> ports;
};

struct SnapshotDiff {
  Duration elapsed{};
  std::vector<StateChange> changes;
  std::vector<DeviceMovement> devices;  // empty when counters cannot be compared
  ResourceChanges resources;
  std::vector<Problem> problems;  // what could not be compared
};

// Devices are matched by key, so that a rename is one change; else by name.
SnapshotDiff diff_snapshots(const Snapshot& before, const Snapshot& after);

}  // namespace verbena
