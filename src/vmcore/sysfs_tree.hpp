#pragma once

// A kernel without CONFIG_KALLSYMS_ALL names no variable, not even in /proc/kallsyms. But it exports
// kernel_kobj, from which its sysfs can be walked to the modules, their BTF and the RDMA devices.

#include <map>
#include <string>
#include <string_view>

#include "vmcore/object.hpp"
#include "vmcore/symbols.hpp"

namespace verbena::vmcore {

// The kernfs_node of /sys.
Result<Object> find_sysfs_root(const Object& scope, const Symbols& symbols);

// The kernfs_nodes in the folder at `path` ("class/infiniband"), by name. None if there is no such folder.
Result<std::multimap<std::string, Object>> list_sysfs(const Object& root, std::string_view path);

}  // namespace verbena::vmcore
