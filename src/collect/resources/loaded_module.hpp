#pragma once

#include <string>

#include "base/error.hpp"
#include "os/root.hpp"

namespace verbena {

// Opening an RDMA netlink or RDS socket loads the module behind it, so this is asked first. It is a question
// about the running kernel: `host` is looked at only when this process has no /sys of its own.
inline Result<bool> module_is_loaded(const Root& host, const std::string& name) {
  for (const Root& root : {Root(), host}) {
    if (root.exists("/sys/module")) return root.exists("/sys/module/" + name);
  }
  // A sandbox's kernel may have no modules at all.
  if (host.exists("/sys/class") && !host.exists("/sys/class/infiniband")) return false;
  return fail(Cause::denied, "without /sys/module there is no telling whether " + name + " is loaded");
}

}  // namespace verbena
