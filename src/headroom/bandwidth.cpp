#include "headroom/bandwidth.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace verbena {
namespace {

double spare_gbps(double ceiling_gbps, double used_gbps) {
  return std::max(0.0, ceiling_gbps - kUsageMargin * used_gbps);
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

// From inside a pod all else is unseen, and the link is taken to be the pod's own.
bool has_unseen_function(const NodeState& node, const PortView& view) {
  const Reading<PciFunction>& pci = view.link->device.pci;
  return node.snapshot.has_unseen() && pci && !pci->link.address.empty() &&
         std::ranges::count(node.snapshot.unseen->devices, pci->link.address,
                            &UnseenDevice::physical_function) > 0;
}

// A VF's traffic uses its parent's cable and slot, but is not in the parent's counters. The other half of a
// Socket Direct card uses only the cable.
DirectionHeadroom direction_headroom(const NodeState& node, const PortView& view, const PortHeadroom& port,
                                     double target, std::string_view counter) {
  DirectionHeadroom way{.used_gbps = 0.0};
  for (const PortView& other : node.ports) {
    if (other.link != view.link || (&other != &view && (other.is_down() || has_vanished(other.device))))
      continue;
    const Reading<double> gbps =
        other.counters.get(counter).per_second.map([](double rate) { return rate * 8 / 1e9; });
    if (!gbps) {
      way.used_gbps = &other == &view ? gbps : gbps.error().within(other.name + ", on the same link");
      break;
    }
    *way.used_gbps += *gbps;
    if (&other == &view || other.owner.parent == &view.owner) way.own_gbps += *gbps;
  }
  if (has_unseen_function(node, view))
    way.used_gbps =
        Error{Cause::denied, "a VF on its link is in another network namespace, and cannot be seen"};
  const Reading<double>& ceiling = port.ceiling_gbps;
  way.headroom_gbps = !ceiling || *ceiling <= 0 ? ceiling : way.used_gbps.map([&](double used) {
    return std::min(spare_gbps(*ceiling, way.own_gbps), spare_gbps(target * *port.link_gbps, used));
  });
  return way;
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
    siblings_gbps += (sibling->*direction).own_gbps;
  }
  const double left_gbps = spare_gbps(target * *port.pcie_gbps, way.own_gbps + siblings_gbps);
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
  std::map<std::string, double> cables_left;
  for (const RdmaHeadroom* device : devices) {
    if (device->ports.empty()) return Error{Cause::failed, device->device + " shows no ports"};
    for (const PortHeadroom& port : device->ports) {
      const DirectionHeadroom& way = port.*direction;
      if (!way.headroom_gbps) return way.headroom_gbps;
      CardTraffic& card = cards[device->card];
      if (*way.headroom_gbps > 0) {
        double& left =
            cables_left.try_emplace(port.cable, spare_gbps(target * *port.link_gbps, *way.used_gbps))
                .first->second;
        card.headroom_gbps += std::min(left, *way.headroom_gbps);
        left -= std::min(left, *way.headroom_gbps);
      }
      card.used_gbps += way.own_gbps;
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

PortHeadroom port_headroom(const NodeState& node, const PortView& view, double target) {
  PortHeadroom result{.port = view.port.number,
                      .cable = view.link->name,
                      .state = view.state,
                      .link_gbps = view.capacity_gbps,
                      .pcie_gbps = view.owner.pci.gbps};
  set_ceiling(result, target);
  result.transmit = direction_headroom(node, view, result, target, "transmit_bytes");
  result.receive = direction_headroom(node, view, result, target, "receive_bytes");
  return result;
}

void share_pcie_links(std::vector<RdmaHeadroom>& devices, double target) {
  std::map<std::string, std::vector<PortHeadroom*>> cards;
  for (RdmaHeadroom& device : devices) {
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
