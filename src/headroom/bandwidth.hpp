#pragma once

#include "headroom/rdma.hpp"

namespace verbena {

// As if the port had its PCIe link to itself.
PortHeadroom port_headroom(const NodeState& node, const PortView& view, double target);
// Lowers each port's figures to what the other ports of its card leave of their PCIe link.
void share_pcie_links(std::vector<RdmaHeadroom>& devices, double target);

}  // namespace verbena
