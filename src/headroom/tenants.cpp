#include "headroom/tenants.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/job.hpp"

namespace verbena {
namespace {

struct TenantSearch {
  std::optional<std::size_t> parent;
  const WorkloadRule* rule = nullptr;
  bool stands_out = false;     // it differs from its parent in a way that the model cares about
  bool holds_tenants = false;  // something inside it stands out
  bool covered = false;        // it is a tenant or inside one
};

bool cgroup_is_inside(const std::string& path, const std::string& outer) {
  return path.size() > outer.size() && path[outer.size()] == '/' && path.starts_with(outer);
}

bool is_busy_unit(const Cgroup& group) {
  return !group.job.empty() && group.cpu_time && group.earlier_cpu_time &&
         group.cpu_time->used > group.earlier_cpu_time->used;
}

std::vector<TenantSearch> survey_cgroups(const std::vector<Cgroup>& groups,
                                         const std::vector<WorkloadRule>& rules) {
  std::vector<TenantSearch> all(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Cgroup& group = groups[i];
    std::optional<std::size_t> parent = i > 0 ? std::optional(i - 1) : std::nullopt;
    while (parent && !cgroup_is_inside(group.path, groups[*parent].path)) parent = all[*parent].parent;
    const WorkloadRule* inherited = parent ? all[*parent].rule : nullptr;
    const WorkloadRule* own = matching_rule(group, rules);
    const bool turns_idle = group.idle && !(parent && groups[*parent].idle);
    all[i] = {.parent = parent, .rule = own != nullptr ? own : inherited};
    all[i].stands_out = group.is_job() || group.pinned || turns_idle || all[i].rule != inherited;
  }
  for (std::size_t i = groups.size(); i-- > 0;) {
    if (all[i].parent && (all[i].stands_out || all[i].holds_tenants))
      all[*all[i].parent].holds_tenants = true;
  }
  return all;
}

}  // namespace

const WorkloadRule* matching_rule(const Cgroup& group, const std::vector<WorkloadRule>& rules) {
  const auto found = std::ranges::find_if(rules, [&group](const WorkloadRule& rule) {
    if (rule.match.starts_with('/')) return glob_match(rule.match, group.path);
    if (group.is_slurm_job() && job_matches(rule.match, job_of_cgroup(group.path).value_or(""))) return true;
    // Any namespace may have a pod of a given name, so a rule must say which.
    if (group.pod && rule.match.starts_with("pod:") && rule.match.find('/') != std::string::npos)
      return job_matches(rule.match, with_pod_name(group.job, group.pod));
    return (!group.job.empty() && job_matches(rule.match, group.job)) || "/" + rule.match == group.path;
  });
  return found == rules.end() ? nullptr : &*found;
}

std::vector<Tenant> find_tenants(const std::vector<Cgroup>& groups, const std::vector<WorkloadRule>& rules,
                                 bool with_busy_units) {
  std::vector<TenantSearch> all = survey_cgroups(groups, rules);
  std::vector<Tenant> tenants;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    TenantSearch& search = all[i];
    search.covered = search.parent && all[*search.parent].covered;
    if (search.covered || search.holds_tenants) continue;
    search.covered = search.stands_out || groups[i].idle || search.rule != nullptr ||
                     (with_busy_units && is_busy_unit(groups[i]));
    if (search.covered) tenants.push_back({&groups[i], search.rule});
  }
  return tenants;
}

}  // namespace verbena
