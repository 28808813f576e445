#pragma once

#include <string>
#include <vector>

#include "derive/counters.hpp"
#include "derive/resources/accounting.hpp"
#include "render/table.hpp"

// What the forms of `status` share.
namespace verbena {

Cell port_state_cell(const Port& port);
std::string format_gbps(double gbps);
std::string format_address(const IpAddress& address);
std::string_view gid_type_name(const Port& port, GidType type);
// In the counter's own unit: "1.5 GiB", "12.3k".
std::string format_amount(CounterUnit unit, std::uint64_t amount);

// The devices' problems, and those of their resources.
std::vector<Problem> status_problems(const Snapshot& snapshot, const Accounts& accounts);

}  // namespace verbena
