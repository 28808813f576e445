#pragma once

#include <string>
#include <vector>

#include "derive/node_state.hpp"
#include "render/table.hpp"

// What the forms of `status` share.
namespace verbena {

Cell port_state_cell(const PortView& view);
std::string format_gbps(double gbps);
std::string format_address(const IpAddress& address);
std::string_view gid_type_name(const Port& port, GidType type);
// In the counter's own unit: "1.5 GiB", "12.3k".
std::string format_amount(CounterUnit unit, std::uint64_t amount);

}  // namespace verbena
