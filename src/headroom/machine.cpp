#include "headroom/machine.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace verbena {
namespace {

Failure impossible_machine(std::string message) { return fail(Cause::malformed, std::move(message)); }

Result<> check_numa_nodes(const std::vector<MachineNode>& nodes) {
  CpuSet seen;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const MachineNode& node = nodes[i];
    if (i > 0 && nodes[i - 1].id == node.id) {
      return impossible_machine(fmt::format("NUMA node {} is given twice", node.id));
    }
    if (seen.overlaps(node.cpus)) {
      return impossible_machine(
          fmt::format("NUMA node {} overlaps another node on CPUs {}", node.id, (seen & node.cpus).text()));
    }
    seen |= node.cpus;
  }
  if (seen.empty()) return impossible_machine("no NUMA node has any CPUs");
  return {};
}

Result<> check_cpus_exist(std::string_view subject, const CpuSet& cpus, const CpuSet& all) {
  if (all.covers(cpus)) return {};
  return impossible_machine(
      fmt::format("{}: CPUs {} do not exist; the machine has {}", subject, (cpus - all).text(), all.text()));
}

Result<> check_workload(const Workload& workload, const CpuSet& all) {
  const bool dedicated = workload.workload_class == WorkloadClass::dedicated;
  const auto subject = [&workload] { return "workload " + quoted_text(workload.name); };
  if (!all.covers(workload.cpus)) return check_cpus_exist(subject(), workload.cpus, all);
  if (workload.cpus.empty() && workload.workload_class != WorkloadClass::best_effort) {
    return impossible_machine(subject() + " has no CPUs");
  }
  if (workload.headroom && !dedicated) {
    return impossible_machine(subject() +
                              ": only a dedicated workload has a region whose headroom can be given");
  }
  return {};
}

Result<> check_one_owner(const MachineNode& node, const std::vector<const Workload*>& dedicated) {
  const Workload* owner = nullptr;
  for (const Workload* workload : dedicated) {
    if (!workload->cpus.overlaps(node.cpus)) continue;
    if (owner != nullptr) {
      const CpuSet common = owner->cpus & workload->cpus;
      return impossible_machine(
          fmt::format("the dedicated workloads {} and {} overlap on {}; a dedicated workload has its NUMA "
                      "nodes to itself",
                      quoted_text(owner->name), quoted_text(workload->name),
                      common.empty() ? fmt::format("NUMA node {}", node.id) : "CPUs " + common.text()));
    }
    owner = workload;
  }
  return {};
}

}  // namespace

CpuSet Machine::all_cpus() const {
  CpuSet all;
  for (const MachineNode& node : nodes) all |= node.cpus;
  return all;
}

Result<> check_machine(const Machine& machine) {
  VERBENA_TRY(check_numa_nodes(machine.nodes));
  const CpuSet all = machine.all_cpus();
  VERBENA_TRY(check_cpus_exist("system_cpus", machine.policy.system_cpus, all));
  VERBENA_TRY(check_cpus_exist("reclaim_pool", machine.policy.reclaim_pool, all));
  VERBENA_TRY(check_cpus_exist("busy_cpus", machine.busy_cpus.value_or(CpuSet()), all));
  for (const CpuSet& core : machine.cores) VERBENA_TRY(check_cpus_exist("cores", core, all));
  std::vector<const Workload*> dedicated;
  for (const Workload& workload : machine.workloads) {
    VERBENA_TRY(check_workload(workload, all));
    if (workload.workload_class == WorkloadClass::dedicated) dedicated.push_back(&workload);
  }
  for (const MachineNode& node : machine.nodes) VERBENA_TRY(check_one_owner(node, dedicated));
  return {};
}

}  // namespace verbena
