#include "vmcore/tasks.hpp"

#include <linux/capability.h>
#include <sys/resource.h>

#include "model/job.hpp"

namespace verbena::vmcore {
namespace {

constexpr int kDeepestCgroup = 64;
constexpr std::uint32_t kMostControllers = 32;
constexpr std::uint64_t kNanosecondsPerTick = 10'000'000;

Result<std::string> cgroup_path(const Object& cgroup) {
  std::string path;
  Object node = cgroup["kn"].target();
  for (int depth = 0; depth < kDeepestCgroup; ++depth) {
    const Object parent = node.either("parent", "__parent");  // renamed in 6.15
    VERBENA_ASSIGN(const Address above, parent.number());
    if (above == 0) return path.empty() ? "/" : path;
    VERBENA_ASSIGN(const std::string name, node["name"].text());
    path.insert(0, "/" + name);
    node = parent.target();
  }
  return damaged("the cgroup", cgroup.address().value_or(0));
}

// Under cgroup v1 each controller has a path of its own.
Result<std::string> job_cgroup(const Object& task) {
  const Object groups = task["cgroups"].target();
  VERBENA_ASSIGN(const std::string unified, cgroup_path(groups["dfl_cgrp"].target()));
  std::vector<std::string> paths{unified};
  for (std::uint32_t i = 0; i < std::min(groups["subsys"].length(), kMostControllers); ++i) {
    if (auto path = cgroup_path(groups["subsys"].element(i).target()["cgroup"].target())) {
      paths.push_back(std::move(*path));
    }
  }
  return most_telling_cgroup(paths);
}

Result<bool> may_lock_memory(const Object& credentials) {
  const Object set = credentials["cap_effective"];
  // Two 32-bit words until 6.3, and one of 64 bits since.
  VERBENA_ASSIGN(const std::uint64_t bits, (set["cap"].length() > 0 ? set["cap"].element(0) : set).number());
  VERBENA_ASSIGN(const std::uint64_t level, credentials["user_ns"].target()["level"].number());
  return level == 0 && (bits & (1U << unsigned{CAP_IPC_LOCK})) != 0;
}

Result<std::uint64_t> pinned_pages(const Object& task) {
  if (task["mm"].number() == 0U) return fail(Cause::unsupported, "the process was exiting");
  return task["mm"].target()["pinned_vm"].number();
}

void add_pool_limit(const Object& state, const Object& pool, const std::string& device,
                    std::vector<CgroupLimit>& limits) {
  const auto read = [&](unsigned resource, std::string_view name) -> Reading<std::uint64_t> {
    return pool["resources"].element(resource)[name].number().map(
        [](std::uint64_t value) { return value == INT32_MAX ? kUnlimited : value; });
  };
  const CgroupLimit limit{cgroup_path(state["cgroup"].target()).value_or("?"),
                          device,
                          read(0, "max"),
                          read(1, "max"),
                          read(0, "usage"),
                          read(1, "usage")};
  if (!limit.max_handles.is(kUnlimited) || !limit.max_objects.is(kUnlimited)) limits.push_back(limit);
}

}  // namespace

Result<Owner> read_task_owner(const Object& task, std::uint64_t page_bytes) {
  const auto narrow = [](std::uint64_t number) { return static_cast<std::uint32_t>(number); };
  VERBENA_ASSIGN(const std::uint64_t pid, task["tgid"].number());
  VERBENA_ASSIGN(const Address pid_record, task["thread_pid"].number());
  if (pid == 0 || pid > INT32_MAX) return damaged("the task", task.address().value_or(0));
  // The thread has exited, and what its task_struct points to has been freed.
  if (pid_record == 0) return Owner{OwnerKind::other_namespace};
  const Object leader = task["group_leader"].target();
  const Object credentials = task["real_cred"].target();
  return Owner{
      .pid = narrow(pid),
      .start_ticks =
          leader.either("start_boottime", "real_start_time").number().map([](std::uint64_t since_boot) {
            return since_boot / kNanosecondsPerTick;
          }),
      .command = leader["comm"].text(),
      .uid = credentials["uid"].number().map(narrow),
      .cgroup = job_cgroup(task),
      .pinned_bytes = pinned_pages(task).map([&](std::uint64_t pages) { return pages * page_bytes; }),
      .memlock_bytes = task["signal"].target()["rlim"].element(RLIMIT_MEMLOCK)["rlim_cur"].number(),
      .memlock_exempt = may_lock_memory(credentials)};
}

Result<std::vector<CgroupLimit>> read_task_cgroup_limits(const Object& task, const std::string& device) {
  std::vector<CgroupLimit> limits;
  const auto controller = task.types().enumerator("rdma_cgrp_id");
  if (!controller) return limits;
  Object pointer = task["cgroups"].target()["subsys"].element(*controller);
  for (int depth = 0; depth < kDeepestCgroup && pointer.number() != 0U; ++depth) {
    const Object state = pointer.target();
    const Object pools = state.container("rdma_cgroup", "css")["rpools"];
    VERBENA_TRY(walk_list(pools, "rdmacg_resource_pool", "cg_node", [&](const Object& pool) {
      if (pool["device"].target()["name"].text() == device) add_pool_limit(state, pool, device, limits);
    }));
    pointer = state["parent"];
  }
  return limits;
}

}  // namespace verbena::vmcore
