#pragma once

#include <string>

#include "model/cable.hpp"

namespace verbena {

// Asks the node at the far end of the cable who it is, with two directed-route Gets. That needs a physical
// link and the port's umad device, but no subnet manager.
Result<Neighbour> ask_infiniband_neighbour(const std::string& device, unsigned port);

}  // namespace verbena
