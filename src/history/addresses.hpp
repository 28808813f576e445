#pragma once

#include <vector>

#include "history/report.hpp"

namespace verbena::history {

// Of each port that has any.
std::vector<PortAddresses> port_addresses(const Snapshot& snapshot);

}  // namespace verbena::history
