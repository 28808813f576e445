#include "derive/inventory.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace verbena {
namespace {

std::string or_blank(const Reading<std::string>& text) { return text ? *text : ""; }

// Routable, and IPv4 first.
std::string main_address(const Netdev& netdev) {
  std::string found;
  for (const IpAddress& ip : netdev.addresses ? *netdev.addresses : std::vector<IpAddress>()) {
    if (ip.is_link_local()) continue;
    if (!ip.is_ipv6()) return ip.address;
    if (found.empty()) found = ip.address;
  }
  return found;
}

// roce, and roce.43 for its VLAN; ib, and ib.8002 for a partition.
std::vector<InventoryNetwork> networks_of(const Port& port, std::optional<FabricKind> kind) {
  const std::string base = !kind                            ? "rdma"
                           : kind == FabricKind::infiniband ? "ib"
                                                            : std::string(to_string(*kind));
  const Netdev* top = top_netdev(port);
  std::vector<InventoryNetwork> networks{
      {base, top != nullptr ? top->name : "", top != nullptr ? main_address(*top) : ""}};
  for (const Netdev& vlan : port.vlans) {
    const std::string tag =
        vlan.vlan_id ? std::to_string(*vlan.vlan_id) : vlan.name.substr(vlan.name.rfind('.') + 1);
    networks.push_back({base + "." + tag, vlan.name, main_address(vlan)});
  }
  return networks;
}

InventoryPort entry_of(const PortView& view) {
  const Port& port = view.port;
  InventoryPort entry{.device = view.device.name,
                      .number = port.number,
                      .transport = view.kind.optional(),
                      .mtu = port.active_mtu.optional(),
                      .mac = or_blank(mac_of(port)),
                      .guid = or_blank(port.guid)};
  if (view.full_gbps && *view.full_gbps > 0) entry.rate_gbps = *view.full_gbps;
  entry.networks = networks_of(port, entry.transport);
  return entry;
}

}  // namespace

Inventory inventory_of(const Host& host, const std::vector<const PortView*>& ports) {
  Inventory inventory{or_blank(host.hostname), or_blank(host.architecture), or_blank(host.vendor),
                      or_blank(host.product)};
  const Device* last = nullptr;
  for (const PortView* view : ports) {
    if (const Device& device = view->device; std::exchange(last, &device) != &device) {
      const std::string short_name = device.model ? *device.model : driver_family(device);
      inventory.adapters.push_back(
          {.name = device.board_id ? std::string(trim(short_name + " " + *device.board_id)) : short_name,
           .short_name = short_name,
           .pci_slot = device.pci ? device.pci->link.address : "",
           .driver = driver_family(device),
           .firmware = or_blank(device.firmware)});
    }
    inventory.adapters.back().ports.push_back(entry_of(*view));
  }
  return inventory;
}

Inventory made_portable(Inventory inventory) {
  inventory.hostname.clear();
  for (InventoryAdapter& adapter : inventory.adapters) {
    for (InventoryPort& port : adapter.ports) {
      port.mac.clear();
      port.guid.clear();
      for (InventoryNetwork& network : port.networks) network.address.clear();
    }
  }
  return inventory;
}

bool describes_host(const Inventory& inventory, const Host& host) {
  const auto first_label = [](const std::string& name) { return to_lower(name.substr(0, name.find('.'))); };
  return inventory.hostname.empty() || !host.hostname ||
         first_label(inventory.hostname) == first_label(*host.hostname);
}

}  // namespace verbena
