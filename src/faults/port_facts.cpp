#include "faults/port_facts.hpp"

#include <algorithm>
#include <tuple>

#include "derive/ports.hpp"

namespace verbena::checks {

Reading<FabricKind> fabric_kind(const Device& device, const Port& port) {
  if (!port.link_layer) return port.link_layer.error();
  switch (*port.link_layer) {
    case LinkLayer::infiniband: return device.driver.is("hfi1") ? FabricKind::opa : FabricKind::infiniband;
    case LinkLayer::ethernet: return device.node_type.is("rnic") ? FabricKind::iw : FabricKind::roce;
    case LinkLayer::unspecified: break;
  }
  return Error{Cause::unsupported, "the port names no link layer"};
}

std::string chip_id(const Device& npu) { return npu.name.substr(std::min<std::size_t>(3, npu.name.size())); }

const Netdev* top_netdev(const Port& port) {
  return port.bond ? &port.bond->netdev : port.netdev ? &*port.netdev : nullptr;
}

Reading<std::string> mac_of(const Port& port) {
  return top_netdev(port) != nullptr ? top_netdev(port)->mac : port.netdev.error();
}

Reading<double> rate_of(const Port& port) {
  Reading<double> capacity = capacity_gbps(port);
  if (capacity) return capacity;
  return port.rate_gbps;
}

const Gid* best_or_local_gid(const Port& port, std::string_view netdev) {
  if (!port.gids) return nullptr;
  const auto rank = [&port](const Gid& gid) {
    const auto is_its = [&gid](const Netdev& vlan) { return gid.netdev.is(vlan.name); };
    return std::tuple(gid.is_link_local(), std::ranges::any_of(port.vlans, is_its), !gid.is_ipv4());
  };
  const Gid* best = nullptr;
  for (const Gid& gid : *port.gids) {
    if (!gid.type.is(GidType::roce_v2) || (!netdev.empty() && !gid.netdev.is(netdev))) continue;
    if (best == nullptr || rank(gid) < rank(*best)) best = &gid;
  }
  return best;
}

const Gid* best_gid(const Port& port, std::string_view netdev) {
  const Gid* best = best_or_local_gid(port, netdev);
  return best != nullptr && !best->is_link_local() ? best : nullptr;
}

}  // namespace verbena::checks
