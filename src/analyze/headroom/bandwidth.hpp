#pragma once

#include "analyze/headroom/rdma.hpp"

namespace verbena {

// `target` is the share of the link that may be filled.
PortHeadroom port_headroom(const Device& device, const Port& port, double target);

}  // namespace verbena
