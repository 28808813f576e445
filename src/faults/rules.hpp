#pragma once

#include "faults/report.hpp"
#include "faults/scope.hpp"

namespace verbena::checks {

// One function for each check, named as its id. catalogue.cpp says what each decides.
using Rule = void(const Scope& scope, Report& report);

Rule port_state, port_subnet_manager, bond_members;               // link_rules.cpp
Rule port_rate, port_mtu, port_pkey;                              // port_rules.cpp
Rule port_errors, soak_errors;                                    // error_rules.cpp
Rule gid_usable, gid_index;                                       // gid_rules.cpp
Rule net_subnets, net_lossless;                                   // net_rules.cpp
Rule limits_memlock, limits_cgroup, limits_objects;               // limit_rules.cpp
Rule verbs_device_node, verbs_provider, verbs_open;               // verbs_rules.cpp
Rule job_devices;                                                 // job_rules.cpp
Rule pci_link, firmware_match;                                    // hardware_rules.cpp
Rule inventory_match;                                             // inventory_rules.cpp
Rule gpu_peermem, gpu_acs, gpu_iommu;                             // gpu_rules.cpp
Rule npu_link, npu_health, npu_address;                           // npu_rules.cpp
Rule verbs_loopback, net_self, peer_reach, peer_rdma, soak_rate;  // traffic_rules.cpp

}  // namespace verbena::checks
