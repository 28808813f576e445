#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/root.hpp"

namespace verbena {

inline const std::string kDeviceClass = "/sys/class/infiniband";

// Where a device sits. Finding this follows links and lists folders, and asks no driver.
struct DeviceLocation {
  std::string name;
  std::string folder;       // /sys/class/infiniband/NAME
  std::string pci_folder;   // empty for a software device
  std::string pci_address;  // may be empty in a copied tree
  std::optional<std::string> physical_function;
  std::string subfunction;  // such as "sf88"; it has the PCI function of its parent
  // An SMI device has none, which tells it from its parent on the same function.
  bool has_hw_counters = false;
};

DeviceLocation locate_device(const Root& root, const std::string& name);

// Changes when a device is replaced by another of the same name. Empty when there is no such folder.
std::optional<std::uint64_t> folder_identity(const Root& root, const std::string& folder);

}  // namespace verbena
