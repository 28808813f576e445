#include <fmt/core.h>

#include <unordered_map>

#include "collect/placement/cgroup_folder.hpp"
#include "collect/placement/readers.hpp"
#include "model/job.hpp"

namespace verbena {
namespace {

constexpr std::size_t kMostCgroups = 50'000;

// What a cgroup hands down.
struct CgroupParent {
  CpuSet cpus;
  bool idle = false;
  std::optional<std::string> job;
  int depth = 0;
};

bool is_narrower(const CpuSet& cpus, const CpuSet& parent) {
  return !cpus.empty() && !parent.empty() && !cpus.covers(parent);
}

// kubelet pins a pod's containers, never the pod's own cgroup.
Result<> pin_pod_by_containers(const CgroupFolder& folder, Cgroup& pod) {
  VERBENA_ASSIGN(const auto names, folder.children());
  CpuSet pinned;
  for (const std::string& name : names) {
    VERBENA_ASSIGN(const CgroupFolder container, folder.open_child(name));
    VERBENA_ASSIGN(const CpuSet cpus, container.cpus());
    if (is_narrower(cpus, pod.cpus)) pinned |= cpus;
  }
  pod.pinned = pod.pinned || is_narrower(pinned, pod.cpus);
  if (!pinned.empty()) pod.cpus = std::move(pinned);
  return {};
}

class CgroupWalk {
 public:
  explicit CgroupWalk(const CgroupTree* earlier) {
    if (earlier == nullptr) return;
    earlier_.reserve(earlier->groups.size());
    tree_.groups.reserve(earlier->groups.size());
    for (const Cgroup& group : earlier->groups) earlier_.emplace(group.path, &group);
  }

  Result<> visit_children(const CgroupFolder& folder, const CgroupParent& parent) {
    VERBENA_ASSIGN(const auto names, folder.children());
    for (const std::string& name : names) {
      const auto child = folder.open_child(name);
      if (!child && child.error().cause == Cause::denied) {
        tree_.closed.push_back(child.error());
        continue;
      }
      VERBENA_TRY(child);
      VERBENA_TRY(visit(*child, parent));
    }
    return {};
  }

  CgroupTree take() { return std::move(tree_); }

 private:
  Result<> visit(const CgroupFolder& folder, const CgroupParent& parent) {
    if (!folder.populated()) return {};
    if (tree_.groups.size() == kMostCgroups) {
      return fail(Cause::failed, fmt::format("/sys/fs/cgroup: more than {} cgroups", kMostCgroups));
    }
    const auto job = job_of_cgroup(folder.path());
    Cgroup group{.path = folder.path(), .job = job == parent.job ? "" : job.value_or("")};
    VERBENA_TRY(read_settings(folder, parent, group));
    VERBENA_TRY(read_cpu_time(folder, group));
    const Cgroup& added = tree_.groups.emplace_back(std::move(group));
    if (added.is_job() || parent.depth + 1 == kDeepestCgroup) return {};
    return visit_children(folder, {added.cpus, added.idle, job, parent.depth + 1});
  }

  static Result<> read_settings(const CgroupFolder& folder, const CgroupParent& parent, Cgroup& group) {
    VERBENA_ASSIGN(group.cpus, folder.cpus());
    group.pinned = is_narrower(group.cpus, parent.cpus);
    if (group.cpus.empty()) group.cpus = parent.cpus;
    VERBENA_ASSIGN(group.idle, parent.idle ? true : folder.idle());
    VERBENA_ASSIGN(group.quota_cpus, folder.quota_cpus());
    if (!group.is_pod()) return {};
    VERBENA_ASSIGN(group.request_cpus, folder.request_cpus());
    return pin_pod_by_containers(folder, group);
  }

  Result<> read_cpu_time(const CgroupFolder& folder, Cgroup& group) const {
    VERBENA_ASSIGN(const auto used, folder.cpu_time());
    if (used) group.cpu_time = {mono_now(), *used};
    if (const auto found = earlier_.find(group.path); found != earlier_.end()) {
      group.earlier_cpu_time = found->second->cpu_time;
    }
    return {};
  }

  std::unordered_map<std::string_view, const Cgroup*> earlier_;
  CgroupTree tree_;
};

}  // namespace

Result<CgroupTree> read_cgroup_tree(const Root& root, const CpuSet& online, const CgroupTree* earlier) {
  VERBENA_ASSIGN(const CgroupFolder top, CgroupFolder::open_root(root));
  VERBENA_ASSIGN(const CpuSet cpus, top.cpus());
  CgroupWalk walk(earlier);
  VERBENA_TRY(walk.visit_children(top, {.cpus = cpus.empty() ? online : cpus}));
  CgroupTree tree = walk.take();
  // Version 2 has this file in every cgroup but the machine's root.
  if (root.exists("/sys/fs/cgroup/cgroup.type")) {
    tree.closed.push_back(
        {Cause::denied, "/sys/fs/cgroup shows only a container's own cgroups; see --host-root"});
  }
  return tree;
}

}  // namespace verbena
