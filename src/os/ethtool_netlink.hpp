#pragma once

#include <cstdint>
#include <string>

#include "os/netlink.hpp"

// ethtool's netlink family. Each question takes the kernel's network lock, and so can hang.
namespace verbena {

struct EthtoolQuestion {
  std::uint8_t command = 0;  // ETHTOOL_MSG_*
  std::uint32_t flags = 0;   // ETHTOOL_FLAG_*
  std::string attributes;    // beside the header
};

// The attributes of the reply. The netdev is one of this thread's network namespace.
Result<std::string> ask_ethtool(const std::string& netdev, const EthtoolQuestion& question);
// The same, over a NETLINK_GENERIC channel.
Result<std::string> ask_ethtool(NetlinkChannel& channel, const std::string& netdev,
                                const EthtoolQuestion& question);

}  // namespace verbena
