#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "collect/options.hpp"
#include "collect/pod_names.hpp"
#include "collect/resources/cgroup_namespace.hpp"
#include "collect/resources/slurm_job_ids.hpp"
#include "model/job.hpp"
#include "model/resource_set.hpp"
#include "os/root.hpp"

namespace verbena {

struct OwningProcess {
  Owner owner;
  std::optional<CgroupMembership> cgroups;
};

// Looks up the threads that netlink names. Any thread may call it.
class ProcessReader {
 public:
  explicit ProcessReader(const CollectOptions& options)
      : host_(options.root), slurm_job_ids_(options), pod_names_(options.root) {}

  // The process that a thread belongs to. If it is gone or hidden, the thread's id stands for its pid.
  OwningProcess read(std::uint32_t thread);

 private:
  Root host_;
  SlurmJobIds slurm_job_ids_;
  PodNames pod_names_;
  std::once_flag located_;  // the two below are read at the first call, which comes from a lane
  Root processes_;
  CgroupNamespace namespace_;
};

// Netlink numbers threads as this process's pid namespace does. That is `host`'s /proc only in a container
// that shares the host's namespace; in any other the same numbers there are other processes.
Root root_with_own_pids(const Root& host);

}  // namespace verbena
