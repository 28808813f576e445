#pragma once

#include <vector>

#include "headroom/settings.hpp"
#include "model/placement.hpp"

namespace verbena {

// A cgroup that the model treats as one workload, before it has a class.
struct Tenant {
  const Cgroup* group = nullptr;
  const WorkloadRule* rule = nullptr;  // its own, or the nearest of an ancestor
};

// Pods, containers and Slurm jobs, and any other cgroup that has a cpuset of its own, is idle or matches a
// rule. None of them lies inside another, so no use is counted twice. `with_busy_units` adds every systemd
// unit that used CPU time, for when nothing else would count that.
std::vector<Tenant> find_tenants(const std::vector<Cgroup>& groups, const std::vector<WorkloadRule>& rules,
                                 bool with_busy_units);

// The first rule that matches the cgroup's path or job, or null.
const WorkloadRule* matching_rule(const Cgroup& group, const std::vector<WorkloadRule>& rules);

}  // namespace verbena
