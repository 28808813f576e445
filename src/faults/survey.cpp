#include "faults/survey.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "derive/ports.hpp"
#include "faults/port_facts.hpp"
#include "faults/scope.hpp"

namespace verbena::checks {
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
std::vector<InventoryNetwork> survey_networks(const Port& port, std::optional<FabricKind> kind) {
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

InventoryPort survey_port(const Device& device, const Port& port) {
  InventoryPort entry{.device = device.name,
                      .number = port.number,
                      .transport = fabric_kind(device, port).optional(),
                      .mtu = port.active_mtu.optional(),
                      .mac = or_blank(mac_of(port)),
                      .guid = or_blank(port.guid)};
  if (const Reading<double> rate = rate_of(port); rate && *rate > 0) entry.rate_gbps = *rate;
  entry.networks = survey_networks(port, entry.transport);
  return entry;
}

}  // namespace

std::string family_of(const Device& device) {
  return device.driver ? to_lower(driver_family(*device.driver)) : "";
}

Inventory survey(const Snapshot& snapshot) {
  const Host& host = snapshot.host;
  Inventory inventory{or_blank(host.hostname), or_blank(host.architecture), or_blank(host.vendor),
                      or_blank(host.product)};
  for (const Device& device : snapshot.devices) {
    const std::string short_name = device.model ? *device.model : family_of(device);
    InventoryAdapter adapter{
        .name = device.board_id ? std::string(trim(short_name + " " + *device.board_id)) : short_name,
        .short_name = short_name,
        .pci_slot = device.pci ? device.pci->link.address : "",
        .driver = family_of(device),
        .firmware = or_blank(device.firmware)};
    for (const Port& port : device.ports) {
      if (port.state.is(PortState::active)) adapter.ports.push_back(survey_port(device, port));
    }
    if (!adapter.ports.empty()) inventory.adapters.push_back(std::move(adapter));
  }
  return inventory;
}

Inventory survey_granted(const Snapshot& snapshot) {
  Inventory inventory = survey(snapshot);
  const CheckSettings settings;
  const Scope scope(snapshot, settings);
  for (const DeviceView& view : scope.all_devices) {
    const auto is_its = [&view](const InventoryAdapter& adapter) {
      return adapter.ports.front().device == view.device.name;
    };
    if (view.withheld) std::erase_if(inventory.adapters, is_its);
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

}  // namespace verbena::checks
