#pragma once

#include <optional>
#include <string>
#include <vector>

#include "derive/resources/accounting.hpp"
#include "model/rds.hpp"

namespace verbena {

struct RdsDeviceUse : RdsDevice {
  std::optional<Tally> held;  // by RDS's modules; none when the device's owners are unknown
};

struct RdsReport {
  RdsState state;
  std::vector<RdsDeviceUse> devices;  // those on which RDS holds something, or may
  std::vector<Problem> problems;
  bool incomplete = false;
};

RdsReport report_rds(const Snapshot& snapshot);

}  // namespace verbena
