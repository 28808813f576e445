#pragma once

#include "model/rds.hpp"
#include "vmcore/kernel.hpp"

namespace verbena::vmcore {

// RDS's connections, sockets, waiting messages, counters and IB devices. An error is a saved file that does
// not match.
Result<RdsState> read_rds(Kernel& kernel);

}  // namespace verbena::vmcore
