#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/reading.hpp"
#include "base/time.hpp"
#include "model/cpu_set.hpp"
#include "model/resource_set.hpp"

namespace verbena {

struct NumaNode {
  unsigned id = 0;
  CpuSet cpus;  // online ones; none on a node that has only memory
};

struct Topology {
  std::vector<NumaNode> nodes;  // by id
  CpuSet offline;
  std::vector<CpuSet> cores;              // those with more than one SMT thread
  CpuSet unknown_siblings;                // CPUs in no known core, whose lists of siblings could not be read
  std::optional<Error> siblings_failure;  // why, for one of them

  CpuSet online() const {
    CpuSet all;
    for (const NumaNode& node : nodes) all |= node.cpus;
    return all;
  }
};

// A line of /proc/stat.
struct CpuTicks {
  unsigned cpu = 0;
  std::uint64_t busy = 0;
  std::uint64_t idle = 0;
};

// The CPU time that a cgroup had used at some moment.
struct CpuTime {
  MonoTime time;
  Duration used{};
};

// A cgroup that has processes in or below it.
struct Cgroup {
  std::string path;  // "/system.slice/cron.service"
  std::string job;   // "pod:UID", "unit:cron.service"; empty unless the job starts at this cgroup
  // Where its processes may run. For a pod, where its pinned containers may. Empty where no cpuset says.
  CpuSet cpus;
  bool pinned = false;  // `cpus` is less than its parent has
  bool idle = false;    // cpu.idle is set here or above: it runs only on CPUs that nothing else wants
  std::optional<double> quota_cpus;
  std::optional<double> request_cpus;  // a pod's, from the weight that kubelet gave it
  std::optional<CpuTime> cpu_time;     // absent without CPU accounting
  std::optional<CpuTime> earlier_cpu_time;
  std::optional<PodName> pod;

  bool is_pod() const { return job.starts_with("pod:"); }
  bool is_slurm_job() const { return job.starts_with("slurm:"); }
  bool is_job() const { return is_pod() || is_slurm_job() || job.starts_with("container:"); }
};

struct CgroupTree {
  // Each before those inside it. The root is left out, and so is what lies inside a pod, a container or a
  // Slurm job.
  std::vector<Cgroup> groups;
  std::vector<Error> closed;  // folders that the reader may not enter
};

struct PodCpus {
  std::string uid;
  CpuSet cpus;
};

// kubelet's cpu_manager_state.
struct KubeletCpus {
  CpuSet shared_pool;  // empty under the policy "none"
  std::vector<PodCpus> exclusive;
};

// The NUMA nodes, and what runs on them.
struct Placement {
  MonoTime time;
  std::optional<MonoTime> earlier_time;  // of the sample before, from which use comes
  Reading<Topology> topology;
  Reading<std::vector<CpuTicks>> ticks;
  std::vector<CpuTicks> earlier_ticks;
  Reading<CgroupTree> cgroups;
  Reading<KubeletCpus> kubelet;
  Reading<std::vector<CgroupLimit>> rdma_limits;  // of every cgroup that sets one

  // A borrower's: the reader's own, unless the reader is a service.
  Reading<std::string> own_cgroup;       // in the hierarchy of the rdma controller
  Reading<std::uint64_t> memlock_bytes;  // may be kUnlimited
  Reading<std::uint64_t> available_memory_bytes;
};

}  // namespace verbena
