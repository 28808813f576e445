#pragma once

#include <string>

#include "model/snapshot.hpp"
#include "vmcore/kernel.hpp"

namespace verbena::vmcore {

// The host, its devices without their ports, their resources, and RDS. What is damaged or missing is marked
// in the snapshot; an error means that the kernel has no layouts to give.
Result<Snapshot> snapshot_of_kernel(Kernel& kernel, const DeviceFilter& filter);

// Every error is invalid input, and starts with the path.
Result<Snapshot> snapshot_of_dump(const std::string& path, const SavedFiles& saved,
                                  const DeviceFilter& filter);

}  // namespace verbena::vmcore
