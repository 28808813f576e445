#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "faults/judge.hpp"

namespace verbena::fleet {

// In the order of a report: what most often explains a slow job comes first.
enum class Property : std::uint8_t {
  unreadable,
  rail,
  ports,
  state,
  errors,
  rate,
  pcie_width,
  pcie_speed,
  link_layer,
  mtu,
  netdev_mtu,
  gid_index,
  model,
  firmware,
  driver,
  driver_version,
  kernel,
  rdma_core,
  failed_check,
  warning_check,
};
std::string_view to_string(Property property);

struct Fact {
  Property property = Property::kernel;
  std::string subject;               // "node", a device or a port
  std::optional<std::string> value;  // for errors the counter, and for a check its id
  std::string detail;                // why the value is unknown, or what was observed
  std::string cohort;                // it is compared only with facts of the same cohort
  double weight = 0;                 // among nodes that agree, the weightiest detail is shown
  std::string board;  // set where the cohort is unknown: that of other devices with this board applies
};

// All that a comparison needs of one snapshot.
struct NodeFacts {
  std::vector<Fact> facts;
  bool lists_all_devices = true;
  std::map<std::string, std::string> cohorts_by_board;
};

// The error counters of an earlier snapshot of the same node, to see slower rises than one snapshot shows.
struct ErrorBaseline {
  Reading<std::string> boot_id;
  std::map<std::pair<std::string, unsigned>, CounterSample> ports;  // by Device::key and port number
};
ErrorBaseline error_baseline(const Snapshot& snapshot);

// Only rails are compared. Other ports show through their findings. `baseline` may be null.
NodeFacts node_facts(const NodeState& state, const Verdict& verdict, const ErrorBaseline* baseline = nullptr);

}  // namespace verbena::fleet
