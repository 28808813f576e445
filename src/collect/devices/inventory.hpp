#pragma once

#include <string>

#include "collect/devices/device_files.hpp"
#include "collect/devices/discovery.hpp"
#include "model/device.hpp"

// Readers for the parts of a device that seldom change. Each stores a value as soon as it has it.
namespace verbena {

std::string port_folder(const DeviceLocation& location, unsigned port);

void read_identity(DeviceFiles& files, const DeviceLocation& location, Device& device);
void read_pci_function(DeviceFiles& files, const std::string& folder, PciFunction& pci);
PciFunction read_pci_function(const Root& root, const std::string& address);
// The LIDs and the capability mask. Like its state, each asks the driver about the whole port.
void read_port_lids(DeviceFiles& files, const DeviceLocation& location, Port& port);
// The GID and P_Key tables.
void read_port_addressing(DeviceFiles& files, const DeviceLocation& location, Port& port);
// The netdev with its bond and VLANs, after the GID table. IP addresses come from address_book.hpp.
void read_port_netdevs(DeviceFiles& files, const DeviceLocation& location, bool use_kernel, Port& port);

// The netdev is in the calling thread's namespace. Ask the kernel about no other: it answers an ioctl for an
// unknown name by trying to load a module.
bool is_netdev_here(const Root& root, const std::string& name);

}  // namespace verbena
