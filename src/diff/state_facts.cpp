#include "diff/state_facts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace verbena {
namespace {

template <class T>
Reading<std::string> as_text(const Reading<T>& reading) {
  return reading.map([](const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return std::string(to_string(value));
    } else {
      return fmt::format("{}", value);
    }
  });
}

template <class T, class Describe>
Reading<std::string> as_list(const Reading<std::vector<T>>& reading, const Describe& describe) {
  return reading.map([&describe](const std::vector<T>& items) {
    std::vector<std::string> parts;
    std::ranges::transform(items, std::back_inserter(parts), describe);
    return parts.empty() ? std::string("none") : join(parts, " ");
  });
}

void add_netdev_state(const Netdev& netdev, std::vector<Attribute>& facts) {
  facts.push_back({netdev.name + " up", as_text(netdev.up)});
  facts.push_back({netdev.name + " carrier", as_text(netdev.carrier)});
  facts.push_back({netdev.name + " mtu", as_text(netdev.mtu)});
  facts.push_back({netdev.name + " mac", netdev.mac});
  facts.push_back({netdev.name + " addresses", as_list(netdev.addresses, &IpAddress::address)});
}

void add_gid_state(const Reading<std::vector<Gid>>& gids, std::vector<Attribute>& facts) {
  facts.push_back(
      {"gids", gids.map([](const std::vector<Gid>& table) { return std::to_string(table.size()); })});
  for (const Gid& gid : gids ? *gids : std::vector<Gid>()) {
    facts.push_back(
        {fmt::format("gid {}", gid.index),
         gid.address() + (gid.type ? " " + *as_text(gid.type) : "") + (gid.netdev ? " " + *gid.netdev : "")});
  }
}

}  // namespace

std::vector<Attribute> state_facts(const Host& host) {
  return {{"hostname", host.hostname},
          {"boot_id", host.boot_id},
          {"kernel", host.kernel},
          {"kernel_command_line", host.kernel_command_line},
          {"distribution", host.distribution},
          {"cpus", as_text(host.cpus)},
          {"rdma_core", host.rdma_core},
          {"linux_firmware", host.linux_firmware}};
}

std::vector<Attribute> state_facts(const Device& device) {
  std::vector<Attribute> facts{{"name", device.name},         {"driver", device.driver},
                               {"firmware", device.firmware}, {"node_guid", device.node_guid},
                               {"board_id", device.board_id}, {"serial", device.serial}};
  facts.push_back({"network_namespace", device.moved_to ? device.moved_to->label() : "own"});
  if (device.pci) {
    facts.push_back({"pci_address", device.pci->link.address});
    facts.push_back({"pci_speed_gts", as_text(device.pci->link.speed_gts)});
    facts.push_back({"pci_width", as_text(device.pci->link.width)});
  }
  facts.insert(facts.end(), device.attributes.begin(), device.attributes.end());
  return facts;
}

std::vector<Attribute> state_facts(const Port& port) {
  std::vector<Attribute> facts{
      {"state", as_text(port.state)},
      {"physical_state", port.physical_state},
      {"rate_gbps", as_text(port.rate_gbps)},
      {"link_layer", as_text(port.link_layer)},
      {"lid", as_text(port.lid)},
      {"sm_lid", as_text(port.sm_lid)},
      {"active_mtu", as_text(port.active_mtu)},
      {"pkeys", as_list(port.pkeys, [](const Pkey& pkey) { return fmt::format("{:#06x}", pkey.key); })},
      {"netdev", port.netdev.map([](const Netdev& netdev) { return netdev.name; })}};
  add_gid_state(port.gids, facts);
  if (port.netdev) add_netdev_state(*port.netdev, facts);
  for (const Netdev& vlan : port.vlans) add_netdev_state(vlan, facts);
  for (const BondMember& member : port.bond ? port.bond->members : std::vector<BondMember>()) {
    facts.push_back({member.netdev.name + " active in bond", as_text(member.active)});
  }
  facts.insert(facts.end(), port.attributes.begin(), port.attributes.end());
  return facts;
}

}  // namespace verbena
