#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"

// Questions to a netdev of this network namespace. They take the kernel's RTNL lock, and so can hang.
namespace verbena {

// Only for a netdev that is known to be a VLAN: otherwise the kernel would load 8021q to answer.
Result<unsigned> netdev_vlan_id(const std::string& netdev);

// What `ethtool -S` prints. The two lists are in the same order while their lengths agree.
Result<std::vector<std::string>> ethtool_statistic_names(const std::string& netdev);
Result<std::vector<std::uint64_t>> ethtool_statistic_values(const std::string& netdev);

}  // namespace verbena
