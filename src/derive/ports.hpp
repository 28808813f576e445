#pragma once

#include <vector>

#include "model/snapshot.hpp"

namespace verbena {

// What the link can carry: the port's rate, or for a bond the sum of its active members.
Reading<double> capacity_gbps(const Port& port);

// What a PCIe link can carry after line coding, at its current speed and width.
Reading<double> pci_link_gbps(const PciLink& link);

// The port's netdev, its bond and its VLANs.
std::vector<const Netdev*> netdevs_of(const Port& port);

// Someone set this port up: one of its netdevs is up and has an address beyond link-local, or its link is
// physically up. This tells a lost link from an unused port, which mlx5 reports alike.
bool is_meant_to_work(const Port& port);

// The mlx5 of mlx5_core, the bnxt of bnxt_en and bnxt_re, the irdma of ice.
std::string driver_family(std::string_view driver);

// Devices that hang and ports that are meant to work and do not; then single values that could not be read.
std::vector<Problem> find_problems(const Snapshot& snapshot);

}  // namespace verbena
