#pragma once

#include <string>
#include <vector>

#include "collect/devices/discovery.hpp"
#include "model/device.hpp"

namespace verbena {

// True if `a` has the better claim to be the PCI function's own device, rather than one made on top of it.
bool outranks(const DeviceLocation& a, const DeviceLocation& b);

struct KeyClaim {
  const DeviceLocation& location;
  Device* device;    // null until it has been read
  std::string& key;  // kept for as long as the device is there, and empty at first
};

// Gives each device the first of its PCI address, GUID and name that no other holds. A key that has been
// given stays, whatever comes or goes.
void assign_keys(const std::vector<KeyClaim>& claims);

}  // namespace verbena
