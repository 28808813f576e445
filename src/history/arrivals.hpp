#pragma once

#include <set>
#include <string>

#include "model/snapshot.hpp"

namespace verbena::history {

// Tells a device that came or went from one that is only slow to show. The kernel's devices and NPUs are
// listed apart, each at its own pace.
class Arrivals {
 public:
  // For a device that a snapshot shows for the first time, before that snapshot is observed.
  bool is_new(const Device& device) const;
  void observe(const Snapshot& snapshot);
  // A device of this kind that the snapshot lacks has gone.
  static bool shows_all(const Snapshot& snapshot, bool in_kernel);

 private:
  bool kernel_listed_ = false;
  bool npus_listed_ = false;
  std::set<std::string> awaited_;  // in the kernel's first listing, and not read yet
};

}  // namespace verbena::history
