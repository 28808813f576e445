#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/job.hpp"
#include "os/root.hpp"

namespace verbena {

// /proc/PID/cgroup gives paths from the root of the reader's cgroup namespace: a pod sees "/" for itself and
// "/../../podUID/ID" for another. This turns them into paths from the top of a mount that shows more.
class CgroupNamespace {
 public:
  // Leaves every path as it is.
  CgroupNamespace() = default;
  // Seeks the reader in each hierarchy under `host`, given its pid and its own /proc/self/cgroup.
  CgroupNamespace(const Root& host, std::uint32_t pid, std::string_view own_cgroups);
  static CgroupNamespace of_this_process(const Root& host);

  // `cgroups` is the text of a /proc/PID/cgroup.
  CgroupMembership membership(std::string_view cgroups) const;

 private:
  std::map<std::string, std::string, std::less<>> roots_;  // by the hierarchy's controllers, where not "/"
};

}  // namespace verbena
