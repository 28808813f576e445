#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "model/pod.hpp"

namespace verbena {

// The job that a cgroup path belongs to: "slurm:4242", "pod:UID", "container:ID" or "unit:NAME", the first of
// these that applies. None for the root and for paths of no known form.
// A Slurm job whose folder is named by its SLUID is "slurm:SLUID" unless its number is given.
std::optional<std::string> job_of_cgroup(std::string_view path,
                                         std::optional<std::uint32_t> slurm_job_id = {});

// The start of `path` up to the folder of a Slurm job that is named by its SLUID; none for any other path.
std::optional<std::string> sluid_folder_of(std::string_view path);

// As job_of_cgroup, but a job that has two names keeps both, "slurm:4242/SLUID", so that either finds it.
std::optional<std::string> full_job_name(std::string_view path, std::optional<std::uint32_t> slurm_job_id);
// A pod's full name is "pod:UID/NAMESPACE/NAME".
std::string with_pod_name(const std::string& job, const std::optional<PodName>& pod);
std::optional<PodName> pod_name_in(const std::string& full_name);
using PodsByJob = std::map<std::string, PodName>;  // by "pod:UID"
std::optional<PodName> find_pod(const PodsByJob& pods, const std::string& job);
// One name of a full name: "pod:UID"; Slurm's number, or the SLUID if that is what the user asked for.
std::string shown_job_name(const std::string& full_name, const std::optional<std::string>& wanted);

// Whether a user who typed `wanted` means `job`: its name, its id alone, a glob, a service without
// ".service", or the first 12 or more digits of a container's id. `job` may be a full name, and then a pod
// is also NAMESPACE/NAME or a glob of that, with or without "pod:", and NAME alone.
bool job_matches(const std::string& wanted, const std::string& job);
// Fails if `wanted` is the NAME alone of a pod among `full_names`, and means another of them too.
Result<> check_job_is_unambiguous(const std::string& wanted, const std::vector<std::string>& full_names);

// Of a process's paths in several hierarchies, the one that says most about its job; the first among equals.
std::string most_telling_cgroup(const std::vector<std::string>& paths);

// What /proc/PID/cgroup says.
struct CgroupMembership {
  std::string job_path;     // for job_of_cgroup
  std::string rdma_path;    // in the hierarchy that has the rdma controller
  bool rdma_is_v1 = false;  // that hierarchy is mounted at /sys/fs/cgroup/rdma
};
CgroupMembership parse_cgroup_membership(std::string_view text);

}  // namespace verbena
