#include "headroom/live.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "headroom/cpu.hpp"

namespace verbena {
namespace {

using BusyShares = std::map<unsigned, double>;

// How busy each CPU was, from 0 to 1. Absent unless that is known for every online CPU.
std::optional<BusyShares> busy_shares(const Placement& placement, const CpuSet& online) {
  if (!placement.ticks) return std::nullopt;
  std::map<unsigned, const CpuTicks*> earlier;
  for (const CpuTicks& ticks : placement.earlier_ticks) earlier[ticks.cpu] = &ticks;
  BusyShares shares;
  for (const CpuTicks& now : *placement.ticks) {
    const auto found = earlier.find(now.cpu);
    if (found == earlier.end() || !online.contains(now.cpu) || now.busy < found->second->busy) continue;
    const auto busy = static_cast<double>(now.busy - found->second->busy);
    // The kernel's iowait can step backwards.
    const auto idle = static_cast<double>(now.idle - std::min(now.idle, found->second->idle));
    if (busy + idle > 0) shares[now.cpu] = busy / (busy + idle);
  }
  return shares.size() == online.size() ? std::optional(std::move(shares)) : std::nullopt;
}

void mark_busy_cpus(const BusyShares& shares, const Topology& topology, double threshold, Machine& machine) {
  CpuSet busy;
  for (const auto& [cpu, share] : shares) {
    if (share >= threshold) busy.insert(cpu);
  }
  CpuSet spoilt = busy;
  for (const CpuSet& core : topology.cores) {
    if (core.overlaps(busy)) spoilt |= core;
  }
  // Any two CPUs whose cores are unknown may share one.
  if (topology.unknown_siblings.overlaps(busy)) machine.doubtful_cpus = topology.unknown_siblings - busy;
  machine.busy_cpus = spoilt | machine.doubtful_cpus;
}

void subtract_owner_use(const Workload& workload, std::vector<MachineNode>& nodes) {
  const double usage = workload.usage.value_or(estimate_of(workload).cpus / kUsageMargin);
  const unsigned size = workload.cpus.size();
  for (MachineNode& node : nodes) {
    node.other_usage = std::max(0.0, node.other_usage - usage * workload.cpus.count_common(node.cpus) / size);
  }
}

// Borrowers run where CPUs are idle, not evenly, so their use is taken from where unexplained use is.
void subtract_borrower_use(const Workload& workload, std::vector<MachineNode>& nodes) {
  const auto weight = [&workload](const MachineNode& node) {
    return node.other_usage * workload.cpus.count_common(node.cpus) / std::max(1U, node.cpus.size());
  };
  double weights = 0;
  for (const MachineNode& node : nodes) weights += weight(node);
  if (weights <= 0) return;
  for (MachineNode& node : nodes) {
    node.other_usage = std::max(0.0, node.other_usage - workload.usage.value_or(0) * weight(node) / weights);
  }
}

// What the CPUs measure beyond the workloads: services, kernel threads, interrupts, and any job that sits on
// one node by its own affinity.
void measure_other_usage(const BusyShares& shares, Machine& machine) {
  for (MachineNode& node : machine.nodes) {
    for (const unsigned cpu : (node.cpus - machine.policy.system_cpus).members())
      node.other_usage += shares.at(cpu);
  }
  for (const Workload& workload : machine.workloads) {
    if (workload.workload_class != WorkloadClass::best_effort) subtract_owner_use(workload, machine.nodes);
  }
  for (const Workload& workload : machine.workloads) {
    if (workload.workload_class == WorkloadClass::best_effort) subtract_borrower_use(workload, machine.nodes);
  }
  for (MachineNode& node : machine.nodes) node.other_usage = std::round(node.other_usage * 1000) / 1000;
}

// kubelet's folder is closed to ordinary users, and the cgroups show the same CPUs.
Result<> check_placement_readings(const Placement& placement) {
  if (!placement.topology) return fail(placement.topology.error());
  if (placement.ticks.failed()) return fail(placement.ticks.error());
  if (placement.cgroups.failed()) return fail(placement.cgroups.error());
  if (placement.kubelet.failed() && placement.kubelet.error().cause != Cause::denied) {
    return fail(placement.kubelet.error());
  }
  return {};
}

}  // namespace

Result<Machine> live_machine(const Placement& placement, const HeadroomSettings& settings) {
  VERBENA_TRY(check_placement_readings(placement));
  const Topology& topology = *placement.topology;
  Machine machine{.policy = settings.policy, .cores = topology.cores};
  for (const NumaNode& node : topology.nodes) machine.nodes.push_back({node.id, node.cpus});
  VERBENA_TRY(check_machine({.nodes = machine.nodes}));
  machine.policy.system_cpus = settings.policy.system_cpus - topology.offline;
  machine.policy.reclaim_pool = settings.policy.reclaim_pool - topology.offline;
  if (const auto checked = check_machine(machine); !checked) return invalid(checked.error().message);

  const auto shares = busy_shares(placement, topology.online());
  VERBENA_ASSIGN(machine.workloads, live_workloads(placement, settings, shares.has_value()));
  VERBENA_TRY(check_machine(machine));
  if (shares) {
    mark_busy_cpus(*shares, topology, settings.busy_share, machine);
    measure_other_usage(*shares, machine);
  }
  return machine;
}

}  // namespace verbena
