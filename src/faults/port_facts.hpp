#pragma once

#include <string>
#include <string_view>

#include "model/device.hpp"
#include "model/inventory.hpp"

namespace verbena::checks {

// Unsupported for what the inventory has no word for, such as EFA.
Reading<FabricKind> fabric_kind(const Device& device, const Port& port);

// The netdev that holds the port's own addresses: its bond, if it has one. May be null.
const Netdev* top_netdev(const Port& port);
Reading<std::string> mac_of(const Port& port);
// What the link can carry, or failing that the rate that the port states.
Reading<double> rate_of(const Port& port);

// The routable RoCE v2 entry that a job should use, IPv4 first. With `netdev`, only one of that netdev;
// without, the port's own netdev comes before its VLANs.
const Gid* best_gid(const Port& port, std::string_view netdev = {});
// The same, or else a link-local RoCE v2 entry, which reaches only its own segment.
const Gid* best_or_local_gid(const Port& port, std::string_view netdev = {});

// An NPU's physical id, which hccn_tool takes.
std::string chip_id(const Device& npu);

}  // namespace verbena::checks
