#pragma once

#include "model/rds.hpp"
#include "vmcore/kernel.hpp"

namespace verbena::vmcore {

// The counters of RDS and of its loaded transports, summed over the CPUs.
Result<std::vector<RdsCounter>> sum_rds_counters(Kernel& kernel);

}  // namespace verbena::vmcore
