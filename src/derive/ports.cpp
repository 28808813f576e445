#include "derive/ports.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.hpp"

namespace verbena {
namespace {

// Up to Linux 6.1, drivers that leave the rate to the kernel give one of a few steps, the highest of which is
// 100 Gb/s. The netdev's speed is right. Mellanox's drivers give their own.
Reading<double> link_gbps(const Device& device, const Port& port) {
  const bool may_be_stepped = port.link_layer.is(LinkLayer::ethernet) &&
                              !(port.rate_gbps && *port.rate_gbps > 100) &&
                              !(device.driver && device.driver->starts_with("mlx"));
  return may_be_stepped && !port.bond && port.netdev && port.netdev->speed_gbps ? port.netdev->speed_gbps
                                                                                : port.rate_gbps;
}

// An IPoIB bond joins netdevs only: verbs traffic does not pass through it.
bool is_bonded(const Port& port) { return port.bond && !port.link_layer.is(LinkLayer::infiniband); }

}  // namespace

Reading<FabricKind> fabric_kind(const Device& device, const Port& port) {
  if (!port.link_layer) return port.link_layer.error();
  switch (*port.link_layer) {
    case LinkLayer::infiniband: return device.driver.is("hfi1") ? FabricKind::opa : FabricKind::infiniband;
    case LinkLayer::ethernet: return device.node_type.is("rnic") ? FabricKind::iw : FabricKind::roce;
    case LinkLayer::unspecified: break;
  }
  return Error{Cause::unsupported, "the port names no link layer"};
}

Reading<double> capacity_gbps(const Device& device, const Port& port) {
  if (!is_bonded(port)) return link_gbps(device, port);
  double sum = 0;
  for (const BondMember& member : port.bond->members) {
    if (!member.active) return member.active.error();
    if (!*member.active) continue;
    if (!member.netdev.speed_gbps) return member.netdev.speed_gbps;
    sum += *member.netdev.speed_gbps;
  }
  return sum > 0 ? Reading<double>(sum) : port.rate_gbps;
}

Reading<double> full_capacity_gbps(const Device& device, const Port& port) {
  if (!is_bonded(port)) return link_gbps(device, port);
  // Where the bond is not the port's own netdev, each member is a port of its own.
  const bool aggregated =
      !is_active_backup(*port.bond) && port.netdev && port.netdev->name == port.bond->netdev.name;
  double fastest = 0;
  double members = 0;
  for (const BondMember& member : port.bond->members) {
    if (member.active.is(true) && member.netdev.speed_gbps)
      fastest = std::max(fastest, *member.netdev.speed_gbps);
    if (aggregated || member.active.is(true)) ++members;
  }
  return fastest > 0 ? Reading<double>(fastest * members) : port.rate_gbps;
}

bool is_active_backup(const Bond& bond) { return bond.mode.is("active-backup"); }

std::vector<const Netdev*> netdevs_of(const Port& port) {
  std::vector<const Netdev*> netdevs;
  if (port.netdev) netdevs.push_back(&*port.netdev);
  if (port.bond && !(port.netdev && port.netdev->name == port.bond->netdev.name))
    netdevs.push_back(&port.bond->netdev);
  for (const Netdev& vlan : port.vlans) netdevs.push_back(&vlan);
  return netdevs;
}

const Netdev* top_netdev(const Port& port) {
  return port.bond ? &port.bond->netdev : port.netdev ? &*port.netdev : nullptr;
}

Reading<std::string> mac_of(const Port& port) {
  return top_netdev(port) != nullptr ? top_netdev(port)->mac : port.netdev.error();
}

bool has_routable_address(const Netdev& netdev) {
  return netdev.addresses && std::ranges::any_of(*netdev.addresses, [](const IpAddress& ip) {
           return !ip.address.starts_with("fe80:");
         });
}

const Gid* best_gid(const Port& port, std::string_view netdev) {
  if (!port.gids) return nullptr;
  const auto rank = [&port](const Gid& gid) {
    const auto is_its = [&gid](const Netdev& vlan) { return gid.netdev.is(vlan.name); };
    return std::tuple(gid.is_link_local(), is_self_assigned(gid), std::ranges::any_of(port.vlans, is_its),
                      !gid.is_ipv4());
  };
  const Gid* best = nullptr;
  for (const Gid& gid : *port.gids) {
    if (!gid.type.is(GidType::roce_v2) || (!netdev.empty() && !gid.netdev.is(netdev)) ||
        is_foreign_gid(port, gid))
      continue;
    if (best == nullptr || rank(gid) < rank(*best)) best = &gid;
  }
  return best;
}

bool is_foreign_gid(const Port& port, const Gid& gid) {
  return !gid.netdev && !gid.netdev.failed() &&
         std::ranges::any_of(*port.gids, [](const Gid& other) { return other.netdev.known(); });
}

bool is_self_assigned(const Gid& gid) { return gid.gid.starts_with("0000:0000:0000:0000:0000:ffff:a9fe:"); }

bool has_vanished(const Device& device) { return device.failure && device.failure->cause == Cause::gone; }

std::string driver_family(std::string_view driver) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 14> kFamilies{{{"mlx5", "mlx5"},
                                                                                     {"mlx4", "mlx4"},
                                                                                     {"bnxt", "bnxt"},
                                                                                     {"ice", "irdma"},
                                                                                     {"i40", "irdma"},
                                                                                     {"iavf", "irdma"},
                                                                                     {"idpf", "irdma"},
                                                                                     {"ionic", "ionic"},
                                                                                     {"qed", "qedr"},
                                                                                     {"iw_cxgb4", "cxgb4"},
                                                                                     {"hns", "hns"},
                                                                                     {"ib_qib", "qib"},
                                                                                     {"be2net", "ocrdma"},
                                                                                     {"rdma_rxe", "rxe"}}};
  for (const auto& [prefix, family] : kFamilies) {
    if (driver.starts_with(prefix)) return std::string(family);
  }
  return std::string(driver);
}

std::string driver_family(const Device& device) {
  return device.driver ? to_lower(driver_family(*device.driver)) : "";
}

std::string chip_id(const Device& npu) { return npu.name.substr(std::min<std::size_t>(3, npu.name.size())); }

}  // namespace verbena
