#pragma once

#include <string>
#include <utility>
#include <vector>

#include "derive/node_state.hpp"

namespace verbena {

struct EnvironmentRequest {
  std::string driver;   // a family or a module; empty for any
  std::string network;  // a network's name or its netdev; empty for any
  std::string gpu;      // its number or PCI address; empty for any
  bool nccl = false;
  bool ucx = false;
  bool all_rails = false;  // list every match for those two, not only the first
};

struct JobEnvironment {
  std::vector<std::pair<std::string, std::string>> variables;  // an unknown value is empty
  std::vector<std::string> warnings;
};

// For the first entry that fits: of the inventory, or else of the rails that the caller can use. Addresses
// and GID indexes are the live ones. No match is invalid input that lists the choices.
Result<JobEnvironment> job_environment(const NodeState& node, const EnvironmentRequest& request);

}  // namespace verbena
