#include "headroom/cpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/enum_names.hpp"
#include "base/text.hpp"

namespace verbena {
namespace {

// Three nodes that each give up 4/3 must lose 4 between them, not 4 and a rounding error that truncates to 5.
constexpr double kTruncationSlackCpus = 1e-9;

// What the workloads on a node ask of it, besides their estimates.
struct NodeTenants {
  std::optional<std::size_t> owner;
  std::optional<double> lowest_score;
  const Workload* unlendable = nullptr;
};

unsigned kept_cpus(unsigned position, unsigned node_count, unsigned min_reclaimed) {
  if (min_reclaimed == 0 || position % std::max(1U, node_count / min_reclaimed) != 0) return 0;
  return std::max(1U, min_reclaimed / node_count);
}

// Nodes without CPUs (CXL, GPU memory) are not counted: a share of the reserve held there would be lost.
void lay_out_nodes(CpuHeadroom& result) {
  const Machine& machine = result.machine;
  for (const MachineNode& node : machine.nodes) result.nodes_with_cpus += node.cpus.empty() ? 0 : 1;
  unsigned position = 0;
  for (const MachineNode& node : machine.nodes) {
    NodeHeadroom& terms = result.nodes.emplace_back(NodeHeadroom{.id = node.id, .cpus = node.cpus.size()});
    if (node.cpus.empty()) continue;
    terms.system = node.cpus.count_common(machine.policy.system_cpus);
    terms.keep = kept_cpus(position++, result.nodes_with_cpus, machine.policy.min_reclaimed);
    terms.reserve = machine.policy.reserved_for_allocate / result.nodes_with_cpus;
    if (result.model == CpuModel::verbena) terms.other_estimate = kUsageMargin * node.other_usage;
  }
}

void charge_workload(CpuHeadroom& result, std::size_t index, std::vector<NodeTenants>& tenants) {
  const Workload& workload = result.machine.workloads[index];
  const bool dedicated = workload.workload_class == WorkloadClass::dedicated;
  const double estimate = estimate_of(workload).cpus;
  const unsigned size = workload.cpus.size();
  for (std::size_t n = 0; n < result.nodes.size(); ++n) {
    const unsigned here = workload.cpus.count_common(result.machine.nodes[n].cpus);
    NodeTenants& tenant = tenants[n];
    // Katalyst looks at nothing in a region but its owner.
    if (here == 0 || (tenant.owner && result.model == CpuModel::katalyst)) continue;
    if (dedicated) tenant.owner = index;
    result.nodes[n].role = tenant.owner ? NodeRole::dedicated : NodeRole::shared;
    result.nodes[n].estimate += estimate * here / size;
    if (workload.score) tenant.lowest_score = std::min(*workload.score, tenant.lowest_score.value_or(100));
    if (!workload.lendable) tenant.unlendable = &workload;
  }
}

std::vector<NodeTenants> charge_workloads(CpuHeadroom& result) {
  std::vector<NodeTenants> tenants(result.nodes.size());
  for (const WorkloadClass wanted : {WorkloadClass::dedicated, WorkloadClass::shared}) {
    for (std::size_t index = 0; index < result.machine.workloads.size(); ++index) {
      if (result.machine.workloads[index].workload_class == wanted) charge_workload(result, index, tenants);
    }
  }
  return tenants;
}

// Katalyst takes R x E / N from each of E empty nodes.
void multiply_empty_reserves(std::vector<NodeHeadroom>& nodes) {
  const auto is_empty = [](const NodeHeadroom& node) {
    return node.role == NodeRole::empty && node.cpus > 0;
  };
  const auto empty_nodes = static_cast<double>(std::ranges::count_if(nodes, is_empty));
  for (NodeHeadroom& node : nodes) node.reserve *= is_empty(node) ? empty_nodes : 1;
}

std::vector<Region> form_regions(const std::vector<NodeTenants>& tenants) {
  std::vector<Region> regions;
  for (std::size_t n = 0; n < tenants.size(); ++n) {
    const NodeTenants& tenant = tenants[n];
    const auto found =
        tenant.owner ? std::ranges::find(regions, tenant.owner, &Region::owner) : regions.end();
    Region& region = found != regions.end() ? *found : regions.emplace_back(Region{.owner = tenant.owner});
    region.nodes.push_back(n);
    if (tenant.lowest_score) region.score = std::min(*tenant.lowest_score, region.score.value_or(100));
    if (tenant.unlendable != nullptr) {
      region.rule = RegionRule::not_lendable;
      region.unlendable = tenant.unlendable->label();
    }
  }
  return regions;
}

unsigned pool_cpus_of(const CpuHeadroom& result, const Region& region) {
  return result.machine.nodes[region.nodes.front()].cpus.count_common(result.machine.policy.reclaim_pool);
}

RegionRule choose_region_rule(const CpuHeadroom& result, const Region& region) {
  if (!result.machine.policy.reclaim) return RegionRule::reclaim_off;
  const bool shared = result.nodes[region.nodes.front()].role == NodeRole::shared;
  const bool pooled = shared && pool_cpus_of(result, region) > 0;
  // Katalyst looks at nothing on a shared node but the pool.
  if (shared && result.model == CpuModel::katalyst)
    return pooled ? RegionRule::reclaim_pool : RegionRule::no_reclaim_pool;
  if (region.rule == RegionRule::not_lendable) return region.rule;
  if (pooled) return RegionRule::reclaim_pool;
  const bool given = region.owner && result.machine.workloads[*region.owner].headroom;
  return given ? RegionRule::given : RegionRule::formula;
}

double formula_headroom(const CpuHeadroom& result, const Region& region) {
  double balance = 0;
  for (const std::size_t n : region.nodes) balance += result.nodes[n].balance();
  const bool empty = result.nodes[region.nodes.front()].role == NodeRole::empty;
  if (empty && result.model == CpuModel::katalyst) return balance;
  return std::max(balance, 0.0) * region.score.value_or(100) / 100;
}

Result<double> given_headroom(const CpuHeadroom& result, const Region& region) {
  const Workload& owner = result.machine.workloads[*region.owner];
  unsigned cpus = 0;
  for (const std::size_t n : region.nodes) cpus += result.nodes[n].cpus;
  if (*owner.headroom >= 0 && *owner.headroom <= cpus) return *owner.headroom;
  return fail(Cause::malformed,
              fmt::format("workload {}: a headroom of {} is impossible in its region of {} CPUs",
                          quoted_text(owner.label()), *owner.headroom, cpus));
}

Result<double> region_headroom(const CpuHeadroom& result, const Region& region) {
  switch (region.rule) {
    case RegionRule::formula: return formula_headroom(result, region);
    case RegionRule::given: return given_headroom(result, region);
    case RegionRule::reclaim_pool: return pool_cpus_of(result, region);
    default: return 0.0;
  }
}

// A region's figure goes to its nodes in proportion to what each has left, so that none seems to lend CPUs
// that are in use. A figure that was given outright goes by their sizes.
void share_out_region(const Region& region, std::vector<NodeHeadroom>& nodes) {
  const auto weight = [&](std::size_t n) {
    return region.rule == RegionRule::given ? nodes[n].cpus : std::max(nodes[n].balance(), 0.0);
  };
  double weights = 0;
  for (const std::size_t n : region.nodes) weights += weight(n);
  for (const std::size_t n : region.nodes) {
    NodeHeadroom& node = nodes[n];
    if (region.nodes.size() == 1) {
      node.headroom = region.headroom;
    } else if (weights > 0) {
      node.headroom = region.headroom * weight(n) / weights;
    }
    node.guaranteed = std::clamp<double>(node.headroom, 0, node.keep);
  }
}

}  // namespace

std::string_view to_string(NodeRole role) {
  return EnumNames<NodeRole, 3>{{"dedicated", "shared", "empty"}}.name(role);
}

std::string_view to_string(EstimateBasis basis) {
  return EnumNames<EstimateBasis, 5>{{"usage", "load1", "load5", "request", "assumed"}}.name(basis);
}

std::string_view to_string(RegionRule rule) {
  return EnumNames<RegionRule, 6>{
      {"formula", "given", "reclaim_pool", "no_reclaim_pool", "not_lendable", "reclaim_off"}}
      .name(rule);
}

Estimate estimate_of(const Workload& workload) {
  const Estimate measured =
      std::ranges::max({Estimate{kUsageMargin * workload.usage.value_or(0), EstimateBasis::usage},
                        Estimate{workload.load1.value_or(0), EstimateBasis::load1},
                        Estimate{workload.load5.value_or(0), EstimateBasis::load5}},
                       {}, &Estimate::cpus);
  if (measured.cpus > 0) return measured;
  if (workload.request > 0) return {*workload.request, EstimateBasis::request};
  return {kDefaultEstimateCpus, EstimateBasis::assumed};
}

Result<CpuHeadroom> cpu_headroom(Machine machine, CpuModel model) {
  VERBENA_TRY(check_machine(machine));
  CpuHeadroom result{.machine = std::move(machine), .model = model};
  lay_out_nodes(result);
  result.regions = form_regions(charge_workloads(result));
  if (model == CpuModel::katalyst) multiply_empty_reserves(result.nodes);
  for (Region& region : result.regions) {
    region.rule = choose_region_rule(result, region);
    VERBENA_ASSIGN(region.headroom, region_headroom(result, region));
    share_out_region(region, result.nodes);
    result.sum += region.headroom;
  }
  result.total = static_cast<std::int64_t>(result.sum + std::copysign(kTruncationSlackCpus, result.sum));
  return result;
}

}  // namespace verbena
