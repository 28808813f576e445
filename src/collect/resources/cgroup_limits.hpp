#pragma once

#include <string>
#include <vector>

#include "model/job.hpp"
#include "model/resource_set.hpp"
#include "os/root.hpp"

namespace verbena {

// rdma.max and rdma.current of one cgroup: an entry for each device, limited or not. `folder` is where the
// files are ("/sys/fs/cgroup/a/b") and `cgroup` what to call it ("/a/b"). Empty without the controller.
Result<std::vector<CgroupLimit>> read_cgroup_rdma(const Root& root, const std::string& folder,
                                                  const std::string& cgroup);

// The same for a process's cgroup and each ancestor, nearest first, since every ancestor's limit applies.
Result<std::vector<CgroupLimit>> read_cgroup_limits(const Root& root, const CgroupMembership& membership);

// The devices on which the cgroup in `folder`, or one below it, has a context open.
Result<std::vector<std::string>> devices_open_in_cgroup(const Root& root, const std::string& folder);

}  // namespace verbena
