#pragma once

#include "headroom/rdma.hpp"

namespace verbena {

// `target` is the share of the link that may be filled.
PortHeadroom port_headroom(const Device& device, const Port& port, double target);

// Lowers each port's figures to what the other ports of its card leave of their PCIe link.
void share_pcie_links(std::vector<RdmaHeadroom>& devices, double target);

}  // namespace verbena
