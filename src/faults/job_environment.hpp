#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/inventory.hpp"
#include "model/snapshot.hpp"

namespace verbena {

struct EnvironmentRequest {
  std::string driver;   // a family or a module; empty for any
  std::string network;  // a network's name or its netdev; empty for any
  DeviceFilter filter;
  bool nccl = false;
  bool ucx = false;
  bool all_rails = false;  // list every match for those two, not only the first
};

struct JobEnvironment {
  std::vector<std::pair<std::string, std::string>> variables;  // an unknown value is empty
  std::vector<std::string> warnings;
};

// For the first entry of the inventory that fits. Addresses and GID indexes come from the snapshot. No match
// is invalid input that lists the choices.
Result<JobEnvironment> job_environment(const Snapshot& snapshot, const Inventory& inventory,
                                       const EnvironmentRequest& request);

}  // namespace verbena
