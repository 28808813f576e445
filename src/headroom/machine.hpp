#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headroom/settings.hpp"
#include "model/pod.hpp"

namespace verbena {

struct MachineNode {
  unsigned id = 0;
  CpuSet cpus;
  double other_usage = 0;  // CPUs in use that no workload accounts for

  bool operator==(const MachineNode&) const = default;
};

// Figures are in logical CPUs.
struct Workload {
  std::string name;
  WorkloadClass workload_class = WorkloadClass::shared;
  CpuSet cpus;
  std::optional<double> usage;
  std::optional<double> load1;  // runnable threads, averaged over 1 and 5 minutes
  std::optional<double> load5;
  std::optional<double> request;
  std::optional<double> score;     // 0 to 100
  std::optional<double> headroom;  // of its region, given outright
  bool lendable = true;
  std::string reason;  // why it has its class
  std::optional<PodName> pod;

  std::string label() const { return job_label(name, pod); }
  bool operator==(const Workload&) const = default;
};

// The input of the CPU model: a placement file, or a live machine with its workloads classed.
struct Machine {
  std::vector<MachineNode> nodes;  // by id
  CpuPolicy policy;
  std::vector<Workload> workloads;
  // Measured busy, or the SMT sibling of such a CPU. Absent where nothing was measured.
  std::optional<CpuSet> busy_cpus;
  CpuSet doubtful_cpus;       // those of busy_cpus that are idle, but whose siblings are unknown
  std::vector<CpuSet> cores;  // SMT siblings, where known

  CpuSet all_cpus() const;
  bool operator==(const Machine&) const = default;
};

// Fails, naming the cause, on a machine that cannot exist: CPUs in two nodes or in none, or two dedicated
// workloads on one node.
Result<> check_machine(const Machine& machine);

}  // namespace verbena
