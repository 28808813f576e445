#include "model/resource_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/enum_names.hpp"
#include "model/job.hpp"

namespace verbena {
namespace {

constexpr EnumNames<ResourceKind, 7> kResourceKindNames{{"pd", "cq", "qp", "cm_id", "mr", "ctx", "srq"}};
constexpr EnumNames<OwnerKind, 4> kOwnerKindNames{{"process", "kernel", "other_namespace", "unknown"}};

}  // namespace

std::string_view to_string(ResourceKind kind) { return kResourceKindNames.name(kind); }
std::optional<ResourceKind> parse_resource_kind(std::string_view name) {
  return kResourceKindNames.parse(name);
}
std::string_view to_string(OwnerKind kind) { return kOwnerKindNames.name(kind); }

std::string Owner::key() const {
  if (kind == OwnerKind::kernel) return "kernel:" + module;
  if (kind != OwnerKind::process) return std::string(to_string(kind));
  return start_ticks ? fmt::format("pid:{}@{}", pid, *start_ticks) : fmt::format("pid:{}", pid);
}

std::string Owner::label() const {
  switch (kind) {
    case OwnerKind::process: return fmt::format("{} ({})", command ? *command : "?", pid);
    case OwnerKind::kernel: return "[" + module + "]";
    case OwnerKind::other_namespace: return "(other pid namespace)";
    case OwnerKind::unknown: break;
  }
  return "(unknown)";
}

std::optional<std::string> Owner::job() const {
  return cgroup ? job_of_cgroup(*cgroup, slurm_job_id) : std::nullopt;
}

std::optional<std::string> Owner::full_job() const {
  const auto name = cgroup ? full_job_name(*cgroup, slurm_job_id) : std::nullopt;
  return name ? std::optional(with_pod_name(*name, pod.optional())) : name;
}

std::optional<std::string> Owner::job_label() const {
  const auto name = job();
  return name ? std::optional(verbena::job_label(*name, pod.optional())) : name;
}

std::vector<std::string> DeviceResources::jobs() const {
  std::set<std::string> names;
  for (const std::string& cgroup : user_cgroups) {
    const auto id = slurm_job_ids.find(cgroup);
    const auto pod = pod_names.find(cgroup);
    const auto job =
        full_job_name(cgroup, id == slurm_job_ids.end() ? std::nullopt : std::optional(id->second));
    if (job) names.insert(pod == pod_names.end() ? *job : with_pod_name(*job, pod->second));
  }
  if (holdings) {
    for (const Owner& owner : holdings->owners) names.insert(owner.full_job().value_or(""));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

const DeviceResources* ResourceSet::find_device(std::string_view name) const {
  const auto found = std::ranges::find(devices, name, &DeviceResources::name);
  return found == devices.end() ? nullptr : &*found;
}

}  // namespace verbena
