#pragma once

#include <cstdint>
#include <string>

#include "model/resource_set.hpp"
#include "vmcore/kernel.hpp"

namespace verbena::vmcore {

// What one dump may yield, which bounds the time and memory that a damaged one can take.
struct WalkBudget {
  std::uint64_t objects = 4'000'000;
  std::uint64_t owners = 50'000;
};

// Walks the xarrays in which ib_core tracks the objects of `device`, a struct ib_device.
DeviceResources read_device_resources(Kernel& kernel, const Object& device, const std::string& name,
                                      WalkBudget& budget);

}  // namespace verbena::vmcore
