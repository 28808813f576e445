#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "headroom/live.hpp"
#include "headroom/tenants.hpp"

namespace verbena {
namespace {

// A workload while its class and its request are being decided.
struct Candidate {
  Workload workload;
  const Cgroup* group = nullptr;
  const WorkloadRule* rule = nullptr;
  bool claims_cpus = false;  // its CPUs were chosen for it
  bool classed = false;

  bool shows_use() const { return workload.usage > 0; }
};

// Rounded up to 0.0001, which keeps saved files tidy and a small use above 0.
std::optional<double> measured_usage(const Cgroup& group) {
  if (!group.cpu_time || !group.earlier_cpu_time) return std::nullopt;
  const auto difference_ns = [](Duration later, Duration earlier) {
    return static_cast<double>(static_cast<std::int64_t>(static_cast<std::uint64_t>(later.count()) -
                                                         static_cast<std::uint64_t>(earlier.count())));
  };
  const double used_ns = difference_ns(group.cpu_time->used, group.earlier_cpu_time->used);
  const double window_ns =
      difference_ns(group.cpu_time->time.time_since_epoch(), group.earlier_cpu_time->time.time_since_epoch());
  if (used_ns < 0 || window_ns <= 0) return std::nullopt;  // the cgroup was made anew
  return std::min<double>(std::ceil(used_ns * 10'000 / window_ns) / 10'000, CpuSet::kMostCpus);
}

void set_class(Candidate& candidate, WorkloadClass workload_class, std::string reason) {
  candidate.workload.workload_class = workload_class;
  candidate.workload.reason = std::move(reason);
  candidate.classed = true;
}

void class_by_marks(Candidate& candidate) {
  const Cgroup& group = *candidate.group;
  const WorkloadRule* rule = candidate.rule;
  if (rule != nullptr && rule->workload_class) {
    set_class(candidate, *rule->workload_class, "the rule " + quoted_text(rule->match));
  } else if (group.is_pod() && group.path.find("besteffort") != std::string::npos) {
    set_class(candidate, WorkloadClass::best_effort, "its QoS class is BestEffort");
  } else if (group.idle) {
    set_class(candidate, WorkloadClass::best_effort, "cpu.idle is set");
  }
  if (!candidate.classed) return;
  const WorkloadClass given = candidate.workload.workload_class;
  if (given != WorkloadClass::shared) candidate.claims_cpus = given == WorkloadClass::dedicated;
}

Candidate make_candidate(const Tenant& tenant, const Placement& placement, const CpuSet* exclusive) {
  const Cgroup& group = *tenant.group;
  Candidate candidate{.group = &group, .rule = tenant.rule};
  Workload& workload = candidate.workload;
  workload = {.name = group.job.empty() ? group.path : group.job,
              .cpus = group.cpus,
              .usage = measured_usage(group),
              .pod = group.pod};
  // A slice's cpuset fences in whatever is started there. It is no one job's, unless the slice is a pod.
  const bool is_fence = group.path.ends_with(".slice") && !group.is_pod();
  candidate.claims_cpus = group.is_slurm_job() || (group.pinned && !is_fence);
  if (exclusive != nullptr) {
    workload.cpus = *exclusive;
    candidate.claims_cpus = true;
  } else if (group.is_pod() && placement.kubelet && placement.kubelet->shared_pool.overlaps(group.cpus)) {
    workload.cpus = placement.kubelet->shared_pool & group.cpus;
    candidate.claims_cpus = false;
  }
  workload.cpus =
      workload.cpus.empty() ? placement.topology->online() : workload.cpus - placement.topology->offline;
  if (tenant.rule != nullptr) {
    workload.score = tenant.rule->score;
    workload.lendable = tenant.rule->lendable.value_or(true);
  }
  class_by_marks(candidate);
  return candidate;
}

Result<std::map<std::string, const CpuSet*>> exclusive_pod_cpus(const Placement& placement) {
  std::map<std::string, const CpuSet*> by_job;
  if (!placement.kubelet) return by_job;
  CpuSet taken;
  for (const PodCpus& pod : placement.kubelet->exclusive) {
    if (taken.overlaps(pod.cpus)) {
      return fail(Cause::malformed,
                  fmt::format("kubelet's cpu_manager_state: pod {} overlaps another on CPUs {}",
                              quoted_text(pod.uid), (taken & pod.cpus).text()));
    }
    taken |= pod.cpus;
    by_job["pod:" + pod.uid] = &pod.cpus;
  }
  return by_job;
}

// How many workloads claim each CPU and each node.
class CpuClaims {
 public:
  CpuClaims(const std::vector<Candidate>& candidates, const Topology& topology, const CpuSet& system) {
    for (const NumaNode& node : topology.nodes) nodes_.push_back({node.id, node.cpus - system});
    claimants_.resize(nodes_.size());
    CpuSet claimed;
    for (const Candidate& candidate : candidates) {
      if (!candidate.claims_cpus) continue;
      contested_ |= claimed & candidate.workload.cpus;
      claimed |= candidate.workload.cpus;
      if (!candidate.shows_use()) {
        for (const unsigned cpu : candidate.workload.cpus.members()) ++sleepers_[cpu];
      }
      for (std::size_t n = 0; n < nodes_.size(); ++n)
        claimants_[n] += nodes_[n].cpus.overlaps(candidate.workload.cpus) ? 1 : 0;
    }
  }

  bool is_sole_claim(const CpuSet& cpus) const { return !contested_.overlaps(cpus); }

  // A claimant that shows no use may wake on any of its CPUs. Each CPU is divided between such claimants, so
  // that it is charged once. Rounded up to 0.001.
  double sleepers_share(const CpuSet& cpus) const {
    double share = 0;
    for (const unsigned cpu : cpus.members()) share += 1.0 / sleepers_[cpu];
    return std::ceil(share * 1000) / 1000;
  }

  // Why a workload that claims `cpus` does not own the nodes that they are on; nothing if it does.
  std::optional<std::string> why_not_owner(const CpuSet& cpus) const {
    for (std::size_t n = 0; n < nodes_.size(); ++n) {
      const unsigned here = cpus.count_common(nodes_[n].cpus);
      if (here > 0 && claimants_[n] > 1) return fmt::format("others are pinned to node {} too", nodes_[n].id);
      if (here > 0 && 2 * here <= nodes_[n].cpus.size())
        return fmt::format("has no more than half of node {}", nodes_[n].id);
    }
    return std::nullopt;
  }

 private:
  std::vector<NumaNode> nodes_;  // without the system's CPUs
  std::vector<unsigned> claimants_;
  CpuSet contested_;
  std::vector<unsigned> sleepers_ = std::vector<unsigned>(CpuSet::kMostCpus);  // by CPU
};

void class_by_cpus(Candidate& candidate, const CpuClaims& claims) {
  const auto objection =
      candidate.claims_cpus ? claims.why_not_owner(candidate.workload.cpus) : "has no CPUs of its own";
  set_class(candidate, objection ? WorkloadClass::shared : WorkloadClass::dedicated,
            objection.value_or("alone has most CPUs of its nodes"));
}

// A quota is a ceiling, not a request, so it stands in only where there is nothing better to go by.
std::optional<double> request_of(const Candidate& candidate, const CpuClaims& claims, bool measured) {
  if (candidate.rule != nullptr && candidate.rule->request) return candidate.rule->request;
  const Workload& workload = candidate.workload;
  const Cgroup& group = *candidate.group;
  const double most = std::min<double>(workload.cpus.size(), group.quota_cpus.value_or(CpuSet::kMostCpus));
  const bool dedicated = workload.workload_class == WorkloadClass::dedicated;
  if (dedicated || (candidate.claims_cpus && claims.is_sole_claim(workload.cpus))) return most;
  if (group.request_cpus) return std::min(std::ceil(*group.request_cpus * 1000) / 1000, most);
  if (candidate.claims_cpus && !candidate.shows_use())
    return std::min(claims.sleepers_share(workload.cpus), most);
  return group.quota_cpus && !measured && !workload.usage ? std::optional(most) : std::nullopt;
}

// It asked for nothing and is known to use nothing, or its use is counted with the node's other use. The
// model's fallback would charge each such container 4 CPUs.
bool is_negligible(const Workload& workload, bool measured) {
  return workload.workload_class == WorkloadClass::shared && !(workload.usage > 0) && !workload.request &&
         (measured || workload.usage) && workload.lendable && !workload.score;
}

}  // namespace

Result<std::vector<Workload>> live_workloads(const Placement& placement, const HeadroomSettings& settings,
                                             bool measured) {
  VERBENA_ASSIGN(auto exclusive, exclusive_pod_cpus(placement));
  std::vector<Candidate> candidates;
  if (placement.cgroups) {
    for (const Tenant& tenant : find_tenants(placement.cgroups->groups, settings.rules, !measured)) {
      const auto entry = exclusive.extract(tenant.group->job);
      candidates.push_back(make_candidate(tenant, placement, entry ? entry.mapped() : nullptr));
    }
  }
  // kubelet holds a pod's CPUs for it before its containers start, and between their restarts.
  std::vector<Cgroup> unseen;
  for (const auto& entry : exclusive) unseen.push_back({.job = entry.first});
  for (const Cgroup& pod : unseen) {
    candidates.push_back(
        make_candidate({&pod, matching_rule(pod, settings.rules)}, placement, exclusive[pod.job]));
  }
  const CpuSet& system = settings.policy.system_cpus;
  std::erase_if(candidates, [&system](const Candidate& one) { return system.covers(one.workload.cpus); });
  // The system's CPUs are nobody's to claim, and one of them must not tie a workload to a node.
  for (Candidate& candidate : candidates) candidate.workload.cpus = candidate.workload.cpus - system;

  const CpuClaims claims(candidates, *placement.topology, system);
  std::vector<Workload> workloads;
  for (Candidate& candidate : candidates) {
    if (!candidate.classed) class_by_cpus(candidate, claims);
    candidate.workload.request = request_of(candidate, claims, measured);
    if (!is_negligible(candidate.workload, measured)) workloads.push_back(std::move(candidate.workload));
  }
  return workloads;
}

}  // namespace verbena
