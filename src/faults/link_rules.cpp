#include <fmt/core.h>

#include <algorithm>

#include "derive/ports.hpp"
#include "faults/rules.hpp"

namespace verbena::checks {
namespace {

bool has_routable_address(const Netdev* netdev) {
  return netdev != nullptr && netdev->addresses &&
         std::ranges::any_of(*netdev->addresses, [](const IpAddress& ip) { return !ip.is_link_local(); });
}

std::string link_remedy(const PortView& view) {
  if (!view.port.state.is(PortState::down)) {
    return "The link is up, but no subnet manager has configured it. Check that one runs (`sminfo`), and "
           "that its log accepts this port.";
  }
  const Netdev* netdev = top_netdev(view.port);
  if (netdev != nullptr && netdev->up.is(false)) return fmt::format("Run `ip link set {} up`.", netdev->name);
  return fmt::format("Check the cable, the transceiver and the switch port of {}.",
                     netdev != nullptr ? netdev->name : view.name);
}

// An InfiniBand VF that nobody gave a GUID is down on its parent's live link.
bool is_idle_virtual_function(const PortView& view) {
  return view.device.is_virtual_function() && view.port.state.is(PortState::down) &&
         std::ranges::none_of(netdevs_of(view.port), has_routable_address);
}

Outcome unused_port(const PortView& view) {
  const Netdev* netdev = top_netdev(view.port);
  if (!has_routable_address(netdev)) return skipped("down and unused");
  Outcome outcome = skipped(fmt::format("down and unused: {} is switched off", netdev->name));
  outcome.remedy = fmt::format("If it is meant to work, run `ip link set {} up`.", netdev->name);
  return outcome;
}

Outcome judge_state(const Scope& scope, const PortView& view) {
  const Port& port = view.port;
  if (!port.state) return undecided(port.state.error(), "active");
  const std::string state(to_string(*port.state));
  if (*port.state == PortState::active) return passed(state, "active");
  if (view.expected != nullptr || !view.named_by.empty()) return failed(state, "active", link_remedy(view));
  const bool set_up = *port.state != PortState::down || is_meant_to_work(port);
  if (!set_up || is_idle_virtual_function(view)) return unused_port(view);
  Outcome outcome = failed(state, "active", link_remedy(view));
  if (scope.settings.inventory != nullptr) {
    outcome.status = CheckStatus::warn;
    outcome.remedy += " The inventory does not list this port.";
  }
  return outcome;
}

Outcome judge_absent(const Scope& scope, const InventoryAdapter& adapter, const InventoryPort& expected) {
  const Device* device = scope.snapshot.find_device(expected.device);
  if (device != nullptr && device->failure) return undecided(*device->failure, "active");
  if (device != nullptr)
    return failed("no such port", "active", "Correct the port's number in the inventory.");
  if (const auto& problems = scope.snapshot.discovery_problems; !problems.empty()) {
    return undecided({Cause::failed, problems.front().message}, "active");
  }
  for (const Device& other : scope.snapshot.devices) {
    if (!other.pci || other.pci->link.address != adapter.pci_slot) continue;
    if (scope.settings.inventory->find_adapter(other.name) != nullptr) continue;
    return failed(
        "absent; its PCI slot holds " + other.name, "active",
        fmt::format("Run `rdma dev set {} name {}`, or correct the inventory.", other.name, expected.device));
  }
  return failed("absent", "active",
                "See whether `lspci` shows the adapter, and whether `dmesg` shows that its driver failed.");
}

void report_absent_ports(const Scope& scope, Report& report) {
  for (const InventoryAdapter& adapter : scope.settings.inventory->adapters) {
    for (const InventoryPort& expected : adapter.ports) {
      const Device* device = scope.snapshot.find_device(expected.device);
      if (device != nullptr && device->find_port(expected.number) != nullptr) continue;
      if (!scope.settings.filter.allows(expected.device)) continue;
      report.add(port_name(expected.device, expected.number), judge_absent(scope, adapter, expected),
                 expected.device);
    }
  }
}

Outcome no_device(const Scope& scope) {
  const bool filtered = scope.settings.filter != DeviceFilter{};
  return failed("no RDMA device", "an RDMA device",
                filtered ? "--device and --exclude leave none: `verbena status` lists the devices."
                         : "Install rdma-core, and load the adapter's RDMA driver (mlx5_ib, bnxt_re, irdma, "
                           "efa). `lspci` and `dmesg` show whether the adapter was found.");
}

}  // namespace

void port_state(const Scope& scope, Report& report) {
  bool all_unused = true;
  const auto add = [&](const auto& subject, Outcome outcome) {
    all_unused = all_unused && (outcome.status == CheckStatus::skip || outcome.status == CheckStatus::warn);
    report.add(subject, std::move(outcome));
  };
  for (const PortView& view : scope.ports) add(view, judge_state(scope, view));
  for (const DeviceView* view : scope.devices) {
    const Device& device = view->device;
    const auto state_known = [](const Port& port) { return port.state.known(); };
    if (device.failure && std::ranges::all_of(device.ports, state_known)) {
      add(device, undecided(*device.failure, "a device that answers"));
    } else if (device.ports.empty()) {
      add(device, undecided({Cause::failed, "no port of it was read"}, "a device with ports"));
    }
  }
  for (const Problem& problem : scope.snapshot.discovery_problems) {
    add(problem.subject, undecided({Cause::failed, problem.message}, "a whole list of devices"));
  }
  if (scope.settings.inventory != nullptr) report_absent_ports(scope, report);
  if (all_unused && scope.snapshot.devices.empty()) {
    report.add(kNode, no_device(scope));
  } else if (all_unused && scope.npus.empty()) {
    report.add(kNode, failed("no active port", "an active port",
                             "Connect a port, and bring its netdev up with `ip link set NETDEV up`."));
  }
  report.if_empty("npu.link covers the ports of NPUs");
}

void port_subnet_manager(const Scope& scope, Report& report) {
  constexpr const char* kExpected = "a subnet manager";
  for (const PortView& view : scope.ports) {
    const Port& port = view.port;
    if (!port.state || *port.state == PortState::down || !scope.wants(view)) continue;
    if (report.if_link_layer_unread(view) || !view.is_infiniband()) continue;
    if (!port.sm_lid) {
      report.add(view, unread(port.sm_lid.error(), "sm_lid", kExpected));
    } else if (*port.sm_lid == 0) {
      report.add(view, failed("sm_lid is 0", kExpected,
                              "Start a subnet manager on this fabric: `systemctl start opensm` on one host, "
                              "or the switch's own."));
    } else {
      report.add(view, passed(fmt::format("at LID {}", *port.sm_lid), kExpected));
    }
  }
  report.if_empty("no InfiniBand link");
}

namespace {

Outcome judge_bond(const Bond& bond) {
  constexpr const char* kExpected = "every member up";
  if (bond.members.empty()) return failed("no members", kExpected, "Add the NIC's netdevs to the bond.");
  for (const BondMember& member : bond.members) {
    const std::string& name = member.netdev.name;
    if (member.netdev.up.is(false)) {
      return failed(name + " is switched off", kExpected, fmt::format("Run `ip link set {} up`.", name));
    }
    if (member.netdev.carrier.is(false)) {
      return failed(name + " has no link", kExpected, "Check the cable and the switch port of " + name + ".");
    }
  }
  for (const BondMember& member : bond.members) {
    const std::string& name = member.netdev.name;
    if (member.active.is(false) && bond.mode && !bond.mode->starts_with("active-backup")) {
      return warned(name + " is up, but carries none of this device's traffic", kExpected,
                    fmt::format("See /proc/net/bonding/{}, the switch's LACP settings, and whether the NIC "
                                "aggregates RoCE.",
                                bond.netdev.name));
    }
    if (!member.active.is(true) && !member.netdev.carrier) {
      return unread(member.netdev.carrier.error(), "the members' state", kExpected);
    }
  }
  return passed(fmt::format("{} members of {} are up", bond.members.size(), bond.netdev.name), kExpected);
}

}  // namespace

void bond_members(const Scope& scope, Report& report) {
  for (const PortView* view : scope.in_use) {
    if (view->port.bond) report.add(*view, judge_bond(*view->port.bond));
  }
  report.if_empty("no active port is a bond");
}

}  // namespace verbena::checks
