#include "collect/devices/discovery.hpp"

#include <sys/stat.h>

#include "collect/devices/sysfs_values.hpp"

namespace verbena {
namespace {

// Its number is the operator's, and outlasts a reboot. The index in its folder's name is merely the next
// free.
std::string subfunction_name(const Root& root, const std::string& folder) {
  if (const auto number = root.read_text(folder + "/sfnum")) return "sf" + *number;
  const std::string name = folder.substr(folder.rfind('/') + 1);
  return name.find(".sf.") == std::string::npos ? "" : name;
}

void locate_pci_function(const Root& root, DeviceLocation& location) {
  const auto parent = root.resolve(location.folder + "/device");
  if (!parent) return;
  // A subfunction's parent is an auxiliary device, and a virtio NIC's a virtio device, just below the
  // function.
  std::string folder = *parent;
  for (int level = 0; level < 2 && !folder.empty(); ++level, folder.erase(folder.rfind('/'))) {
    const std::string last = folder.substr(folder.rfind('/') + 1);
    if (!sysfs::is_pci_address(last)) continue;
    location.pci_folder = folder;
    location.pci_address = last;
    if (level > 0) location.subfunction = subfunction_name(root, *parent);
    return;
  }
  // A tree that was copied with its links followed.
  location.pci_address =
      sysfs::uevent_value(root.read_text(*parent + "/uevent").value_or(""), "PCI_SLOT_NAME");
  if (!location.pci_address.empty() || root.exists(*parent + "/numa_node") ||
      root.exists(*parent + "/current_link_width")) {
    location.pci_folder = *parent;
  }
}

}  // namespace

DeviceLocation locate_device(const Root& root, const std::string& name) {
  DeviceLocation location{.name = name, .folder = kDeviceClass + "/" + name};
  locate_pci_function(root, location);
  if (location.pci_folder.empty()) return location;
  location.has_hw_counters = root.exists(location.folder + "/ports/1/hw_counters");
  if (auto parent = root.link_name(location.pci_folder + "/physfn"))
    location.physical_function = std::move(*parent);
  return location;
}

std::optional<std::uint64_t> folder_identity(const Root& root, const std::string& folder) {
  struct stat status{};
  if (stat(root.locate(folder).c_str(), &status) != 0) {
    // The fabric simulator ibsim shows its devices only to open().
    const auto opened = root.open(folder);
    if (!opened || fstat(opened->get(), &status) != 0) return std::nullopt;
  }
  return S_ISDIR(status.st_mode) ? std::optional(status.st_ino) : std::nullopt;
}

}  // namespace verbena
