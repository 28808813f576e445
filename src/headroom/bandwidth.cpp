#include "headroom/bandwidth.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "derive/counters.hpp"
#include "derive/ports.hpp"

namespace verbena {
namespace {

double spare_gbps(double ceiling_gbps, double used_gbps) {
  return std::max(0.0, ceiling_gbps - kUsageMargin * used_gbps);
}

// A virtual function or an emulated device reports neither speed nor lanes. One that has lanes has a real
// link.
Reading<double> pcie_gbps_of(const Device& device) {
  if (!device.pci) return device.pci.error();
  const PciLink& link = device.pci->link;
  if (link.width && !link.speed_gts && !link.speed_gts.failed() && !device.is_virtual_function()) {
    return Error{Cause::failed, fmt::format("its x{} PCIe link reports no speed", *link.width)};
  }
  return pci_link_gbps(link);
}

// A device with no PCIe link (Soft-RoCE) is bound by its port alone. A link that could not be read may be the
// narrower, so then the ceiling is unknown.
void set_ceiling(PortHeadroom& port, double target) {
  if (!port.state) {
    port.ceiling_gbps = port.state.error();
  } else if (*port.state != PortState::active) {
    port.ceiling_gbps = 0.0;
    port.limit = "port_state";
  } else if (!port.link_gbps || port.pcie_gbps.failed()) {
    port.ceiling_gbps = (port.link_gbps ? port.pcie_gbps : port.link_gbps).error();
  } else {
    const bool pcie_binds = port.pcie_gbps && *port.pcie_gbps < *port.link_gbps;
    port.ceiling_gbps = target * (pcie_binds ? *port.pcie_gbps : *port.link_gbps);
    port.limit = pcie_binds ? "pcie" : "link";
  }
}

DirectionHeadroom direction_headroom(const Reading<double>& ceiling_gbps, const CounterTrend& bytes) {
  const auto used_gbps = bytes.per_second.map([](double rate) { return rate * 8 / 1e9; });
  if (!ceiling_gbps || *ceiling_gbps <= 0) return {used_gbps, ceiling_gbps};
  return {used_gbps, used_gbps.map([&](double used) { return spare_gbps(*ceiling_gbps, used); })};
}

void subtract_siblings(PortHeadroom& port, const std::vector<PortHeadroom*>& card, double target,
                       DirectionHeadroom PortHeadroom::* direction) {
  DirectionHeadroom& way = port.*direction;
  if (!port.pcie_gbps || !way.headroom_gbps || *way.headroom_gbps <= 0) return;
  double siblings_gbps = 0;
  for (const PortHeadroom* sibling : card) {
    if (sibling == &port || (sibling->state && *sibling->state != PortState::active)) continue;
    const Reading<double>& used_gbps = (sibling->*direction).used_gbps;
    if (!used_gbps) {
      way.headroom_gbps = used_gbps.error().within("another port on its PCIe link");
      return;
    }
    siblings_gbps += *used_gbps;
  }
  const double left_gbps = spare_gbps(target * *port.pcie_gbps, *way.used_gbps + siblings_gbps);
  way.siblings_gbps = siblings_gbps;
  way.siblings_bind = left_gbps < *way.headroom_gbps;
  if (way.siblings_bind) way.headroom_gbps = left_gbps;
}

struct CardTraffic {
  double headroom_gbps = 0;
  double used_gbps = 0;
  std::optional<double> pcie_gbps;
};

Reading<double> combined_one_way(const std::vector<const RdmaHeadroom*>& devices, double target,
                                 DirectionHeadroom PortHeadroom::* direction) {
  std::map<std::string, CardTraffic> cards;
  for (const RdmaHeadroom* device : devices) {
    if (device->virtual_function) continue;
    if (device->ports.empty()) return Error{Cause::failed, device->device + " shows no ports"};
    for (const PortHeadroom& port : device->ports) {
      const DirectionHeadroom& way = port.*direction;
      if (!way.headroom_gbps) return way.headroom_gbps;
      CardTraffic& card = cards[device->card];
      card.headroom_gbps += *way.headroom_gbps;
      if (way.used_gbps) card.used_gbps += *way.used_gbps;  // unknown only on a port that is down
      if (port.pcie_gbps) card.pcie_gbps = *port.pcie_gbps;
    }
  }
  if (cards.empty()) return Error{Cause::unsupported, "no RDMA device"};
  double sum = 0;
  for (const auto& [name, card] : cards) {
    sum += card.pcie_gbps ? std::min(card.headroom_gbps, spare_gbps(target * *card.pcie_gbps, card.used_gbps))
                          : card.headroom_gbps;
  }
  return sum;
}

}  // namespace

PortHeadroom port_headroom(const Device& device, const Port& port, double target) {
  PortHeadroom result{.port = port.number, .state = port.state, .link_gbps = capacity_gbps(port)};
  result.pcie_gbps = pcie_gbps_of(device);
  set_ceiling(result, target);
  const PortCounters counters(port);
  result.transmit = direction_headroom(result.ceiling_gbps, counters.get("transmit_bytes"));
  result.receive = direction_headroom(result.ceiling_gbps, counters.get("receive_bytes"));
  return result;
}

void share_pcie_links(std::vector<RdmaHeadroom>& devices, double target) {
  std::map<std::string, std::vector<PortHeadroom*>> cards;
  for (RdmaHeadroom& device : devices) {
    if (device.virtual_function) continue;
    for (PortHeadroom& port : device.ports) cards[device.card].push_back(&port);
  }
  for (const auto& [name, card] : cards) {
    if (card.size() < 2) continue;
    for (PortHeadroom* port : card) {
      subtract_siblings(*port, card, target, &PortHeadroom::transmit);
      subtract_siblings(*port, card, target, &PortHeadroom::receive);
    }
  }
}

Reading<double> combined_gbps(const std::vector<const RdmaHeadroom*>& devices, double target) {
  const auto transmit = combined_one_way(devices, target, &PortHeadroom::transmit);
  const auto receive = combined_one_way(devices, target, &PortHeadroom::receive);
  if (!transmit || !receive) return transmit ? receive : transmit;
  return std::min(*transmit, *receive);
}

}  // namespace verbena
