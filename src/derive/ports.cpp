#include "derive/ports.hpp"

#include <algorithm>
#include <array>

namespace verbena {

Reading<double> capacity_gbps(const Port& port) {
  // An IPoIB bond joins netdevs only: verbs traffic does not pass through it.
  if (!port.bond || port.link_layer.is(LinkLayer::infiniband)) return port.rate_gbps;
  double sum = 0;
  for (const BondMember& member : port.bond->members) {
    if (!member.active) return member.active.error();
    if (!*member.active) continue;
    if (!member.netdev.speed_gbps) return member.netdev.speed_gbps;
    sum += *member.netdev.speed_gbps;
  }
  return sum > 0 ? Reading<double>(sum) : port.rate_gbps;
}

Reading<double> pci_link_gbps(const PciLink& link) {
  if (!link.speed_gts) return link.speed_gts;
  // 8b/10b up to PCIe 2, 128b/130b up to PCIe 5, then flits of 256 bytes that carry 242.
  const double coding = *link.speed_gts < 8 ? 0.8 : *link.speed_gts < 64 ? 128.0 / 130 : 242.0 / 256;
  return link.width.map([&](unsigned lanes) { return *link.speed_gts * lanes * coding; });
}

std::vector<const Netdev*> netdevs_of(const Port& port) {
  std::vector<const Netdev*> netdevs;
  if (port.netdev) netdevs.push_back(&*port.netdev);
  if (port.bond && !(port.netdev && port.netdev->name == port.bond->netdev.name))
    netdevs.push_back(&port.bond->netdev);
  for (const Netdev& vlan : port.vlans) netdevs.push_back(&vlan);
  return netdevs;
}

bool is_meant_to_work(const Port& port) {
  return port.physical_state.is("link_up") || std::ranges::any_of(netdevs_of(port), [](const Netdev* netdev) {
           // An NPU has no such switch.
           const bool up = netdev->up ? *netdev->up : netdev->up.error().cause == Cause::unsupported;
           return up && netdev->addresses &&
                  !std::ranges::all_of(*netdev->addresses, &IpAddress::is_link_local);
         });
}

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

}  // namespace verbena
