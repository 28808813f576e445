#pragma once

#include "derive/node_state.hpp"
#include "render/table.hpp"

namespace verbena {

// A row for each port of the fabric and of management, and a line for each other role.
std::string render_ports_by_role(const NodeState& node, const Style& style, std::size_t width);

}  // namespace verbena
