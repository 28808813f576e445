#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headroom/machine.hpp"

namespace verbena {

// All figures here are in logical CPUs.

enum class NodeRole : std::uint8_t { dedicated, shared, empty };
enum class EstimateBasis : std::uint8_t { usage, load1, load5, request, assumed };
// Which rule gave a region's figure.
enum class RegionRule : std::uint8_t {
  formula,
  given,
  reclaim_pool,
  no_reclaim_pool,
  not_lendable,
  reclaim_off
};

std::string_view to_string(NodeRole role);
std::string_view to_string(EstimateBasis basis);
std::string_view to_string(RegionRule rule);

struct Estimate {
  double cpus = 0;
  EstimateBasis basis = EstimateBasis::assumed;
};

// What a workload is expected to need.
Estimate estimate_of(const Workload& workload);

struct NodeHeadroom {
  unsigned id = 0;
  NodeRole role = NodeRole::empty;
  unsigned cpus = 0;
  unsigned system = 0;
  unsigned keep = 0;
  double reserve = 0;
  double estimate = 0;        // this node's share of the workloads' estimates
  double other_estimate = 0;  // for the use outside any workload
  double headroom = 0;        // this node's share of its region's
  double guaranteed = 0;      // the part of the headroom that `keep` stands for

  double available() const { return static_cast<double>(cpus) - system - keep; }
  // What the formula leaves here, which may be negative.
  double balance() const { return available() + keep - reserve - estimate - other_estimate; }
};

// The nodes of one dedicated workload, or any other node by itself.
struct Region {
  std::vector<std::size_t> nodes;    // indexes of CpuHeadroom::nodes
  std::optional<std::size_t> owner;  // the dedicated workload, as an index of Machine::workloads
  RegionRule rule = RegionRule::formula;
  std::optional<double> score;
  std::string unlendable;  // with not_lendable, the workload that forbids it
  double headroom = 0;
};

struct CpuHeadroom {
  Machine machine;
  CpuModel model = CpuModel::verbena;
  std::vector<NodeHeadroom> nodes;  // as Machine::nodes
  std::vector<Region> regions;
  unsigned nodes_with_cpus = 0;  // N in the formulas
  double sum = 0;
  std::int64_t total = 0;  // the sum, truncated; negative only in Katalyst's model
};

// Fails where check_machine does, and where a region's given headroom is more than its CPUs.
Result<CpuHeadroom> cpu_headroom(Machine machine, CpuModel model);

}  // namespace verbena
