#pragma once

#include <string>
#include <vector>

#include "model/resource_set.hpp"
#include "vmcore/object.hpp"

namespace verbena::vmcore {

// The process that a task_struct belongs to, with what /proc would have said of it.
Result<Owner> read_task_owner(const Object& task, std::uint64_t page_bytes);

// The limits on `device` of the task's rdma cgroup and its ancestors; only those that set one.
Result<std::vector<CgroupLimit>> read_task_cgroup_limits(const Object& task, const std::string& device);

}  // namespace verbena::vmcore
