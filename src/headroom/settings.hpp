#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/document.hpp"
#include "model/cpu_set.hpp"

namespace verbena {

// Measured use is raised by this much, for CPUs and for bandwidth, to leave its owner room to grow.
inline constexpr double kUsageMargin = 1.25;
// The estimate of a workload with neither a usage nor a request.
inline constexpr double kDefaultEstimateCpus = 4;

enum class CpuModel : std::uint8_t { verbena, katalyst };
enum class WorkloadClass : std::uint8_t { dedicated, shared, best_effort };

std::string_view to_string(CpuModel model);
std::string_view to_string(WorkloadClass workload_class);

// What both a placement file and the configuration can set.
struct CpuPolicy {
  bool reclaim = true;
  double reserved_for_allocate = 4;  // held back for new allocations
  unsigned min_reclaimed = 4;        // the least that is kept for best-effort work
  CpuSet system_cpus;
  CpuSet reclaim_pool;

  bool operator==(const CpuPolicy&) const = default;
};

// Overrides what a live workload would be taken for.
struct WorkloadRule {
  std::string match;  // a glob, against the job's name or the cgroup's path
  std::optional<WorkloadClass> workload_class;
  std::optional<double> request;
  std::optional<double> score;
  std::optional<bool> lendable;

  bool operator==(const WorkloadRule&) const = default;
};

struct HeadroomSettings {
  CpuModel model = CpuModel::verbena;
  CpuPolicy policy;
  std::vector<WorkloadRule> rules;  // the first that matches applies
  double busy_share = 0.5;          // a CPU that is at least this busy is never suggested
  double rdma_target = 0.8;         // the share of a link that may be filled
  std::string cgroup;               // where borrowers run; empty for the reader's own cgroup

  bool operator==(const HeadroomSettings&) const = default;
};

// Readers for the keys that placement files and the configuration share. Errors stay in `fields`.
void read_cpu_policy(Fields& fields, CpuPolicy& policy);
// "0-3,8", 8 or [0, 1, "4-7"].
Result<> convert_cpus(const Node& node, CpuSet& cpus);
bool read_cpus(Fields& fields, std::string_view name, CpuSet& cpus);
std::optional<WorkloadClass> read_workload_class(Fields& fields);
// A number from 0 to `most`.
std::optional<double> read_figure(Fields& fields, std::string_view name, double most = CpuSet::kMostCpus);

}  // namespace verbena
