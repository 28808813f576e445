#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/device.hpp"
#include "model/inventory.hpp"

// What the readings of one device or port mean by themselves.
namespace verbena {

// Unsupported for what the inventory has no word for, such as EFA.
Reading<FabricKind> fabric_kind(const Device& device, const Port& port);

// What the link can carry: the port's rate, or for a bond the sum of its active members.
Reading<double> capacity_gbps(const Device& device, const Port& port);
// The same, if every member of its bond ran like the fastest.
Reading<double> full_capacity_gbps(const Device& device, const Port& port);
bool is_active_backup(const Bond& bond);

// The port's netdev, its bond and its VLANs.
std::vector<const Netdev*> netdevs_of(const Port& port);
// The netdev that holds the port's own addresses: its bond, if it has one. May be null.
const Netdev* top_netdev(const Port& port);
Reading<std::string> mac_of(const Port& port);
// One beyond the IPv6 link-local address that every netdev has.
bool has_routable_address(const Netdev& netdev);

// The RoCE v2 entry that a job should use: routable if there is one, IPv4 first, and the port's own netdev
// before its VLANs. With `netdev`, only one of that netdev. May be null.
const Gid* best_gid(const Port& port, std::string_view netdev = {});
// Its netdev is hidden while those of the port's other entries are not, so it is another namespace's.
bool is_foreign_gid(const Port& port, const Gid& gid);
// In 169.254.0.0/16. RoCE v2 works with these on one segment.
bool is_self_assigned(const Gid& gid);

bool has_vanished(const Device& device);
// The mlx5 of mlx5_core, the bnxt of bnxt_en and bnxt_re, the irdma of ice.
std::string driver_family(std::string_view driver);
// In lower case; empty if the driver is unknown.
std::string driver_family(const Device& device);
// An NPU's physical id, which hccn_tool takes.
std::string chip_id(const Device& npu);

}  // namespace verbena
