#include "derive/resources/limits.hpp"

#include <algorithm>
#include <functional>

#include "base/enum_names.hpp"
#include "model/job.hpp"

namespace verbena {
namespace {

constexpr EnumNames<LimitScope, 3> kLimitScopeNames{{"device", "cgroup", "memlock"}};

void add_limit_use(std::vector<LimitUse>& uses, LimitUse use, const Reading<std::uint64_t>& used,
                   const Reading<std::uint64_t>& limit) {
  if (!used || !limit || *limit == kUnlimited) return;
  use.used = *used;
  use.limit = *limit;
  uses.push_back(std::move(use));
}

void add_device_limits(std::vector<LimitUse>& uses, const DeviceAccount& device, const DeviceLimits& limits) {
  for (const auto& [kind, limit] : {std::pair(ResourceKind::pd, limits.max_pd),
                                    {ResourceKind::cq, limits.max_cq},
                                    {ResourceKind::qp, limits.max_qp},
                                    {ResourceKind::mr, limits.max_mr},
                                    {ResourceKind::srq, limits.max_srq}}) {
    // A driver reports 0 for a kind that it lacks or does not bound.
    if (limit == 0) continue;
    add_limit_use(uses, {LimitScope::device, device.name, std::string(to_string(kind)), device.name},
                  device.counts[kind], limit);
  }
}

// Under cgroup v1 the rdma hierarchy has paths of its own, so the job is compared as well.
bool cgroup_holds(const std::string& cgroup, const OwnerTotal& total) {
  if (!total.owner.cgroup) return false;
  return cgroup == "/" || (*total.owner.cgroup + "/").starts_with(cgroup + "/") ||
         (total.job && job_of_cgroup(*total.owner.cgroup) == job_of_cgroup(cgroup));
}

// A SLUID's number is known from the processes inside.
std::optional<std::string> job_under_limit(const DeviceAccount& device, const std::string& cgroup) {
  const auto inside = std::ranges::find_if(device.owners, [&](const OwnerTotal& total) {
    return total.owner.slurm_job_id && cgroup_holds(cgroup, total);
  });
  return job_of_cgroup(cgroup, inside == device.owners.end() ? std::nullopt : inside->owner.slurm_job_id);
}

void add_cgroup_limits(std::vector<LimitUse>& uses, const DeviceAccount& device, const CgroupLimit& limit) {
  LimitUse use{LimitScope::cgroup, device.name, "hca_handle", limit.cgroup,
               job_under_limit(device, limit.cgroup)};
  add_limit_use(uses, use, limit.handles, limit.max_handles);
  use.resource = "hca_object";
  add_limit_use(uses, use, limit.objects, limit.max_objects);
}

}  // namespace

std::string_view to_string(LimitScope scope) { return kLimitScopeNames.name(scope); }

double LimitUse::fraction() const {
  return limit == 0 ? 1.0 : static_cast<double>(used) / static_cast<double>(limit);
}

std::vector<LimitUse> limit_uses(const Accounts& accounts, const ResourceSet& resources,
                                 const std::vector<Device>& devices, bool narrowed) {
  std::vector<LimitUse> uses;
  for (const DeviceAccount& device : accounts.devices) {
    if (narrowed && device.owners.empty()) continue;
    const auto described = std::ranges::find(devices, device.name, &Device::name);
    if (described != devices.end() && described->limits) add_device_limits(uses, device, *described->limits);
    const auto& holdings = resources.find_device(device.name)->holdings;
    if (!holdings) continue;
    for (const CgroupLimit& limit : holdings->cgroup_limits) {
      const auto held = [&](const OwnerTotal& total) { return cgroup_holds(limit.cgroup, total); };
      if (!narrowed || std::ranges::any_of(device.owners, held)) add_cgroup_limits(uses, device, limit);
    }
  }
  for (const auto& [owner, job, tally] : accounts.owners) {
    if (owner.memlock_exempt.is(true)) continue;
    add_limit_use(uses, {LimitScope::memlock, "", "pinned_bytes", owner.label(), job, owner.pid},
                  owner.pinned_bytes, owner.memlock_bytes);
  }
  for (LimitUse& use : uses) {
    const auto job = std::ranges::find(accounts.jobs, use.job.value_or(""), &GroupTotal::name);
    if (job != accounts.jobs.end()) use.pod = job->pod;
  }
  std::ranges::stable_sort(uses, std::greater(), &LimitUse::fraction);
  return uses;
}

}  // namespace verbena
