#pragma once

#include "faults/fault.hpp"

// What the faults of GIDs share.
namespace verbena::faults {

inline constexpr const char* kRoutableGid = "a routable RoCE v2 GID";

inline std::string describe_gid(const Gid& gid) {
  return fmt::format("index {} is {}{}", gid.index, gid.address(), gid.netdev ? " on " + *gid.netdev : "");
}

inline std::string address_remedy(const Port& port) {
  const Netdev* netdev = top_netdev(port);
  return fmt::format("Give the port an address: `ip address add ADDRESS/PREFIX dev {}`.",
                     netdev != nullptr ? netdev->name : "NETDEV");
}

// The reason why an entry whose name starts so ("gids[3]", or any with "gids[") could not be read.
inline const Error* unread_gid(const Port& port, const std::string& start) {
  const auto found = std::ranges::find_if(
      port.attributes, [&](const Attribute& entry) { return entry.name.starts_with(start) && !entry.value; });
  return found == port.attributes.end() ? nullptr : &found->value.error();
}

}  // namespace verbena::faults
