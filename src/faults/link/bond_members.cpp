#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

constexpr const char* kWholeBond = "every member up, at one speed";

// A member that is an RDMA port itself is judged as that port.
bool is_other_port(const NodeState& node, const PortView& view, const BondMember& member) {
  return std::ranges::any_of(node.ports, [&](const PortView& other) {
    return &other != &view && other.port.netdev && other.port.netdev->name == member.netdev.name;
  });
}

Outcome member_without_link(const PortView& view, const Netdev& netdev, Outcome outcome) {
  const auto cable = std::ranges::find(view.cables, &netdev, &CableView::netdev);
  if (cable == view.cables.end()) return outcome;
  outcome.observed += cause_and_far_end(*cable);
  if (std::string remedy = remedy_for_lost_link(*cable); !remedy.empty()) outcome.remedy = std::move(remedy);
  return outcome;
}

Outcome judge_bond(const NodeState& node, const PortView& view) {
  const Bond& bond = *view.port.bond;
  if (bond.members.empty()) return failed("no members", kWholeBond, "Add the NIC's netdevs to the bond.");
  // A lost standby costs no bandwidth.
  const auto lost = is_active_backup(bond) ? warned : failed;
  std::optional<double> fastest;
  for (const BondMember& member : bond.members) {
    const Netdev& netdev = member.netdev;
    fastest = std::max(fastest, netdev.speed_gbps.optional());
    if ((!netdev.up.is(false) && !netdev.carrier.is(false)) || is_other_port(node, view, member)) continue;
    const std::string which = netdev.name + " of " + bond.netdev.name;
    return netdev.up.is(false)
               ? lost(which + " is switched off", kWholeBond,
                      fmt::format("Run `ip link set {} up`.", netdev.name))
               : member_without_link(view, netdev,
                                     lost(which + " has no link", kWholeBond,
                                          "Check the cable and the switch port of " + netdev.name + "."));
  }
  for (const BondMember& member : is_active_backup(bond) ? std::span<const BondMember>() : bond.members) {
    const Netdev& netdev = member.netdev;
    const bool is_own = !is_other_port(node, view, member);
    if (is_own && netdev.speed_gbps && *netdev.speed_gbps < fastest) {
      return warned(
          fmt::format("{} runs at {:g} Gb/s, and another member at {:g}", netdev.name, *netdev.speed_gbps,
                      *fastest),
          kWholeBond,
          "Reseat or replace the cable of " + netdev.name + ", and check the speed of its switch port.");
    }
    if (member.active.is(false) && netdev.carrier.is(true) && bond.mode) {
      return (is_own ? warned : advised)(
          netdev.name + " is up, but carries none of this device's traffic", kWholeBond,
          fmt::format(
              "See /proc/net/bonding/{}, the switch's LACP settings, and whether the NIC aggregates RoCE.",
              bond.netdev.name));
    }
  }
  for (const BondMember& member : bond.members) {
    if (!member.active.is(true) && !member.netdev.carrier)
      return unread(member.netdev.carrier.error(), "the members' state", kWholeBond);
  }
  return passed(fmt::format("{} has {} members", bond.netdev.name, bond.members.size()), kWholeBond);
}

void judge_bond_members(const NodeState& node, Findings& findings) {
  for (const PortView* view : node.active) {
    if (view->port.bond) findings.add(*view, judge_bond(node, *view));
  }
}

}  // namespace

Fault bond_members() {
  return {.id = "bond.members",
          .alarm = "bond_degraded",
          .timing = {.severity = AlarmSeverity::critical},
          .title = "Every member of a bond is up",
          .symptom = "Half the bandwidth",
          .rule =
              "A bond fails when a member is down, unless that is the standby of an active-backup bond, "
              "which warns. A member that is slower than another warns, as does one that is up but outside "
              "the aggregate.",
          .if_nothing = "no active port is a bond",
          .judge = judge_bond_members};
}

}  // namespace verbena::faults
