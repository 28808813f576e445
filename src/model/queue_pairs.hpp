#pragma once

#include "model/resource_set.hpp"

namespace verbena {

// It is ready to send or to receive, and is not one of a port's own for management.
inline bool can_carry_data(const Endpoint& queue_pair) {
  return (queue_pair.state == "rts" || queue_pair.state == "rtr") && queue_pair.type != "gsi" &&
         queue_pair.type != "smi";
}

}  // namespace verbena
