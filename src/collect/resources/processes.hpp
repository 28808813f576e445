#pragma once

#include <cstdint>
#include <optional>

#include "model/job.hpp"
#include "model/resource_set.hpp"
#include "os/root.hpp"

namespace verbena {

struct OwningProcess {
  Owner owner;
  std::optional<CgroupMembership> cgroups;
};

// The process that a thread belongs to. If it is gone or hidden, the thread's id stands for its pid.
OwningProcess read_owning_process(const Root& root, std::uint32_t thread);

// Netlink numbers threads as this process's pid namespace does. That is `host`'s /proc only in a container
// that shares the host's namespace; in any other the same numbers there are other processes.
Root root_with_own_pids(const Root& host);

}  // namespace verbena
