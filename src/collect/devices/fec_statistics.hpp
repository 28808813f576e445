#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "os/netlink.hpp"

namespace verbena {

// corrected_blocks, uncorrectable_blocks and corrected_bits, as far as the driver counts them.
using FecStatistics = std::map<std::string, std::uint64_t>;

// By ethtool's netlink family, over a NETLINK_GENERIC channel. May hang.
Result<FecStatistics> read_fec_statistics(NetlinkChannel& channel, const std::string& netdev);
Result<FecStatistics> read_fec_statistics(const std::string& netdev);

}  // namespace verbena
