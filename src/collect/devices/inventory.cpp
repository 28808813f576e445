#include "collect/devices/inventory.hpp"

#include <cerrno>

#include "collect/devices/polled_file.hpp"
#include "collect/devices/sysfs_values.hpp"

namespace verbena {
namespace {

// Never from the device's name, which udev and operators choose freely.
Reading<std::string> read_driver(DeviceFiles& files, const DeviceLocation& location, const Device& device) {
  // A software device has no parent of its own, or borrows its netdev's.
  if (device.description.is("Software iWARP stack")) return std::string("siw");
  if (files.exists(location.folder + "/parent"))
    return std::string(device.node_type.is("rnic") ? "siw" : "rxe");
  const std::string parent = location.pci_folder.empty() ? location.folder + "/device" : location.pci_folder;
  if (auto name = files.link_name(parent + "/driver")) return name;
  std::string name = sysfs::uevent_value(files.text(parent + "/uevent").value_or(""), "DRIVER");
  if (name.empty()) return Error{Cause::unsupported, "sysfs names no driver"};
  return name;
}

PciLink read_pci_link(DeviceFiles& files, const std::string& folder, std::string address) {
  return {.address = std::move(address),
          .speed_gts = files.value(folder + "/current_link_speed", sysfs::parse_pci_speed_gts),
          .width = files.value(folder + "/current_link_width", sysfs::parse_pci_width),
          .max_speed_gts = files.value(folder + "/max_link_speed", sysfs::parse_pci_speed_gts),
          .max_width = files.value(folder + "/max_link_width", sysfs::parse_pci_width)};
}

// The kernel refuses to show an entry that is not in use.
bool is_hole(const Error& error) { return error.errno_value == EINVAL || error.errno_value == ENODATA; }

// Calls add(index, value) for each entry of a table. An entry that cannot be read is noted, and the rest go
// on.
template <class T, class Add>
Result<> read_port_table(DeviceFiles& files, const std::string& folder, Result<T> (*parse)(std::string_view),
                         std::vector<Attribute>& unreadable, const Add& add) {
  VERBENA_ASSIGN(const auto names, files.list(folder));
  VERBENA_ASSIGN(const Fd opened, files.unlocked(folder, [&] { return files.root().open(folder); }));
  std::vector<Attribute> failed;
  for (const std::string& name : names) {
    const auto index = sysfs::parse_number(name);
    if (!index) continue;
    const std::string path = folder + "/" + name;
    // A table has up to 1024 entries, and following the whole path to each would cost more than reading it.
    const auto text = files.unlocked(path, [&] { return read_small_file(opened, name, path); });
    const Reading<T> entry = DeviceFiles::parsed(text, path, parse);
    if (entry) add(*index, *entry);
    if (!entry && !is_hole(entry.error())) {
      failed.push_back({folder.substr(folder.rfind('/') + 1) + "[" + name + "]", entry.error()});
    }
  }
  if (!failed.empty() && failed.size() == names.size()) return fail(failed.front().value.error());
  unreadable.insert(unreadable.end(), failed.begin(), failed.end());
  return {};
}

template <class T>
Reading<T> read_gid_attribute(DeviceFiles& files, const std::string& path,
                              Result<T> (*parse)(std::string_view)) {
  Reading<T> attribute = files.value(path, parse);
  if (!attribute && is_hole(attribute.error())) return Error{Cause::unsupported, "this GID has none"};
  return attribute;
}

Reading<std::vector<Gid>> read_gids(DeviceFiles& files, const std::string& port,
                                    std::vector<Attribute>& unreadable) {
  std::vector<Gid> gids;
  VERBENA_TRY(read_port_table(
      files, port + "/gids", sysfs::parse_gid, unreadable, [&](unsigned index, const std::string& gid) {
        if (gid.find_first_not_of("0:") == std::string::npos) return;
        const std::string entry = std::to_string(index);
        auto netdev = read_gid_attribute(files, port + "/gid_attrs/ndevs/" + entry, sysfs::parse_text);
        // An unused InfiniBand entry keeps the subnet prefix.
        if (!netdev && gid.ends_with(":0000:0000:0000:0000")) return;
        gids.push_back({index, gid,
                        read_gid_attribute(files, port + "/gid_attrs/types/" + entry, sysfs::parse_gid_type),
                        std::move(netdev)});
      }));
  return gids;
}

Reading<std::vector<Pkey>> read_pkeys(DeviceFiles& files, const std::string& port,
                                      std::vector<Attribute>& unreadable) {
  std::vector<Pkey> pkeys;
  VERBENA_TRY(read_port_table(files, port + "/pkeys", sysfs::parse_number, unreadable,
                              [&](unsigned index, unsigned key) {
                                if ((key & 0x7FFFU) != 0) pkeys.push_back({index, key});
                              }));
  return pkeys;
}

// As ibstat has it: the lower half of the first GID.
Reading<std::string> port_guid(const Reading<std::vector<Gid>>& gids) {
  if (!gids || gids->empty() || gids->front().index != 0)
    return Error{Cause::unsupported, "no GID at index 0"};
  return gids->front().gid.substr(20);
}

}  // namespace

std::string port_folder(const DeviceLocation& location, unsigned port) {
  return location.folder + "/ports/" + std::to_string(port);
}

void read_identity(DeviceFiles& files, const DeviceLocation& location, Device& device) {
  const std::string& folder = location.folder;
  device.node_guid = files.value(folder + "/node_guid", sysfs::parse_guid);
  device.node_type = files.value(folder + "/node_type", sysfs::parse_node_type);
  device.description = files.value(folder + "/node_desc", sysfs::parse_text);
  device.driver = read_driver(files, location, device);
  if (device.driver) {
    // Only modules from outside the kernel's tree have a version of their own.
    device.attributes = {
        {"driver_version", files.value("/sys/module/" + *device.driver + "/version", sysfs::parse_text)}};
  }
  device.firmware = files.value(folder + "/fw_ver", sysfs::parse_text);
  device.system_image_guid = files.value(folder + "/sys_image_guid", sysfs::parse_guid);
  device.model = files.value(folder + "/hca_type", sysfs::parse_text);
  device.board_id = files.value(folder + "/board_id", sysfs::parse_text);
  device.hardware_revision = files.value(folder + "/hw_rev", sysfs::parse_text);
  for (Port& port : device.ports) {
    port.link_layer =
        files.value(port_folder(location, port.number) + "/link_layer", sysfs::parse_link_layer);
  }
}

PciFunction read_pci_function(const Root& root, const std::string& address) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::string_view waiting_for;
  DeviceFiles files(root, lock, waiting_for);
  const std::string link = "/sys/bus/pci/devices/" + address;
  PciFunction pci{.link = {address}};
  read_pci_function(files, root.resolve(link).value_or(link), pci);
  return pci;
}

void read_pci_function(DeviceFiles& files, const std::string& folder, PciFunction& pci) {
  pci.vendor_id = files.value(folder + "/vendor", sysfs::parse_text);
  pci.device_id = files.value(folder + "/device", sysfs::parse_text);
  pci.numa_node = files.value(folder + "/numa_node", sysfs::parse_numa_node);
  pci.link = read_pci_link(files, folder, pci.link.address);
  std::vector<PciLink> bridges;
  for (std::string above = folder.substr(0, folder.rfind('/')); !above.empty();
       above.erase(above.rfind('/'))) {
    std::string address = above.substr(above.rfind('/') + 1);
    if (!sysfs::is_pci_address(address)) break;
    bridges.push_back(read_pci_link(files, above, std::move(address)));
  }
  pci.bridges = std::move(bridges);
}

void read_port_lids(DeviceFiles& files, const DeviceLocation& location, Port& port) {
  const std::string folder = port_folder(location, port.number);
  port.lid = files.value(folder + "/lid", sysfs::parse_number);
  port.lmc = files.value(folder + "/lid_mask_count", sysfs::parse_number);
  port.sm_lid = files.value(folder + "/sm_lid", sysfs::parse_number);
  port.sm_sl = files.value(folder + "/sm_sl", sysfs::parse_number);
  port.capability_mask = files.value(folder + "/cap_mask", sysfs::parse_number);
}

void read_port_addressing(DeviceFiles& files, const DeviceLocation& location, Port& port) {
  const std::string folder = port_folder(location, port.number);
  std::vector<Attribute> attributes;
  port.gids = read_gids(files, folder, attributes);
  port.lacks_gid_table = port.gids && port.gids->empty() && files.names(folder + "/gids").empty();
  port.guid = port_guid(port.gids);
  port.pkeys = read_pkeys(files, folder, attributes);
  if (auto lifespan = files.value(folder + "/hw_counters/lifespan", sysfs::parse_text)) {
    attributes.push_back({"hw_counters_lifespan_ms", std::move(lifespan)});
  }
  port.attributes = std::move(attributes);
}

}  // namespace verbena
