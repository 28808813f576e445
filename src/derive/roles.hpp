#pragma once

#include "derive/node_state.hpp"

namespace verbena {

// Gives each port its peers, its role and the reason. docs/roles.md lists the evidence.
void assign_roles(NodeState& node);

}  // namespace verbena
