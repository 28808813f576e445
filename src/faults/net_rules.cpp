#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "derive/ports.hpp"
#include "faults/rules.hpp"
#include "model/subnet.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kOwnSubnet = "a subnet of its own, arp_ignore or source routing";

struct Attachment {
  const PortView* view;
  std::string netdev;
  IpAddress ip;
  std::string vrf;
};

// Only IPv4: neighbour discovery answers on the interface that has the address, where ARP answers on any.
std::vector<Attachment> ipv4_attachments(const Scope& scope) {
  const auto& network = scope.caller.network;
  std::vector<Attachment> found;
  for (const PortView* view : scope.in_use) {
    for (const Netdev* netdev : netdevs_of(view->port)) {
      if (!netdev->addresses) continue;
      const bool in_vrf = network && network->routing && network->routing->vrfs.contains(netdev->name);
      for (const IpAddress& ip : *netdev->addresses) {
        if (ip.is_ipv6() || ip.is_link_local() || !ip.prefix_length) continue;
        found.push_back({view, netdev->name, ip, in_vrf ? network->routing->vrfs.at(netdev->name) : ""});
      }
    }
  }
  return found;
}

bool ignores_foreign_arp(const std::map<std::string, unsigned>& arp_ignore, const std::string& netdev) {
  const auto value = [&](const std::string& name) {
    return arp_ignore.contains(name) ? arp_ignore.at(name) : 0;
  };
  const unsigned mode = std::max(value("all"), value(netdev));
  return mode == 1 || mode == 2;
}

// A rule that covers both addresses sends both the same way.
bool has_source_rule(const Routing& routing, const Attachment& own, const Attachment& other) {
  return std::ranges::any_of(routing.source_rules, [&](const IpAddress& from) {
    return in_subnet(own.ip.address, from) && !in_subnet(other.ip.address, from);
  });
}

Outcome judge_shared_subnet(const Scope& scope, const Attachment& own, const Attachment& other) {
  const std::string observed = fmt::format("{} ({}/{}) shares its subnet with {}", own.netdev, own.ip.address,
                                           *own.ip.prefix_length, other.netdev);
  const auto& network = scope.caller.network;
  if (!network) return unread(network.error(), "sysctls", kOwnSubnet);
  if (network->arp_ignore && ignores_foreign_arp(*network->arp_ignore, own.netdev)) {
    return passed(observed + ", with arp_ignore", kOwnSubnet);
  }
  if (network->routing && has_source_rule(*network->routing, own, other)) {
    return passed(observed + ", with source routing", kOwnSubnet);
  }
  if (!network->arp_ignore) return unread(network->arp_ignore.error(), "arp_ignore", kOwnSubnet);
  if (network->routing.failed()) return undecided(network->routing.error(), kOwnSubnet);
  Outcome outcome =
      failed(observed, kOwnSubnet,
             "Run `sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2`, and "
             "give each address a table: `ip rule add from " +
                 own.ip.address + " table N`.");
  // On InfiniBand only rdma_cm goes by IP addresses; and files do not show the rules.
  if (own.view->is_infiniband() || !network->routing) outcome.status = CheckStatus::warn;
  return outcome;
}

std::optional<Outcome> judge_subnets(const Scope& scope, const PortView* view,
                                     const std::vector<Attachment>& attachments) {
  std::optional<Outcome> result;
  for (const Attachment& own : attachments) {
    if (own.view != view) continue;
    if (!result) result = passed(fmt::format("{}/{}", own.ip.address, *own.ip.prefix_length), kOwnSubnet);
    for (const Attachment& other : attachments) {
      if (other.view == view || other.netdev == own.netdev || other.vrf != own.vrf) continue;
      if (!in_subnet(other.ip.address, own.ip) && !in_subnet(own.ip.address, other.ip)) continue;
      result = judge_shared_subnet(scope, own, other);
      if (result->status != CheckStatus::pass) return result;
    }
  }
  return result;
}

struct TrafficClass {
  std::string variable;  // empty for the default
  unsigned dscp = 0;
  unsigned service_level = 0;
};

std::vector<TrafficClass> traffic_classes(const Scope& scope, const PortView& view) {
  static constexpr std::array<std::pair<const char*, const char*>, 3> kVariables{
      {{"NCCL_IB_TC", "NCCL_IB_SL"},
       {"NVSHMEM_IB_TRAFFIC_CLASS", "NVSHMEM_IB_SL"},
       {"UCX_IB_TRAFFIC_CLASS", "UCX_IB_SL"}}};
  const auto number = [&scope](const char* name) {
    const JobSetting* setting = scope.setting(name);
    return setting != nullptr ? number_in(*setting) : std::nullopt;
  };
  std::vector<TrafficClass> classes;
  bool any_set = false;
  for (const auto& [class_variable, level_variable] : kVariables) {
    const auto traffic_class = number(class_variable);
    const auto level = number(level_variable);
    any_set = any_set || traffic_class || level;
    if ((!traffic_class && !level) || !scope.library_uses(class_variable, view)) continue;
    const char* variable = traffic_class ? class_variable : level_variable;
    classes.push_back({fmt::format("{}={}", variable, *number(variable)),
                       static_cast<unsigned>((traffic_class.value_or(0) & 0xFFU) >> 2U),
                       static_cast<unsigned>(level.value_or(0) & 7U)});
  }
  if (!any_set) classes.emplace_back();
  return classes;
}

// A NIC with no DSCP table takes the priority from the service level.
unsigned priority_of(const NetdevQos& qos, const TrafficClass& traffic) {
  if (qos.dscp_priorities.empty()) return traffic.service_level;
  const auto found = qos.dscp_priorities.find(traffic.dscp);
  return found == qos.dscp_priorities.end() ? 0 : found->second;
}

bool has_pfc(const NetdevQos& qos, unsigned priority) {
  return priority < 8 && ((qos.pfc_priorities >> priority) & 1U) != 0;
}

std::string lossless_remedy(const NetdevQos& qos, const std::string& netdev, unsigned priority) {
  for (const auto& [dscp, mapped] : qos.dscp_priorities) {
    if (!has_pfc(qos, mapped)) continue;
    return fmt::format(
        "Use your fabric's lossless traffic class; on {}, {} (DSCP {}) maps to priority {}, with PFC.",
        netdev, dscp << 2U, dscp, mapped);
  }
  return fmt::format(
      "Map the class to a priority with PFC (`dcb app add dev {0} dscp-prio DSCP:PRIORITY`), or "
      "run `dcb pfc set dev {0} prio-pfc {1}:on` and do the same on the switch.",
      netdev, priority);
}

Outcome judge_class(const NetdevQos& qos, const std::string& netdev, const TrafficClass& traffic) {
  constexpr const char* kExpected = "a priority with PFC";
  const bool chosen = !traffic.variable.empty();
  if (!chosen && qos.pfc_priorities == 0) return skipped("PFC is off, and no traffic class is set");
  const unsigned priority = priority_of(qos, traffic);
  const std::string observed =
      fmt::format("{} (DSCP {}) gets priority {} on {}", chosen ? traffic.variable : "the default class",
                  traffic.dscp, priority, netdev);
  if (has_pfc(qos, priority)) return passed(observed, kExpected);
  Outcome outcome =
      failed(observed + ", which has no PFC", kExpected, lossless_remedy(qos, netdev, priority));
  // A fabric may be lossy by design, and a job may choose its class in ways that do not show here.
  if (!chosen || qos.pfc_priorities == 0) outcome.status = CheckStatus::warn;
  return outcome;
}

std::vector<std::string> physical_netdevs(const Port& port) {
  std::vector<std::string> names;
  if (port.bond) {
    for (const BondMember& member : port.bond->members) names.push_back(member.netdev.name);
  } else if (port.netdev) {
    names.push_back(port.netdev->name);
  }
  return names;
}

}  // namespace

void net_subnets(const Scope& scope, Report& report) {
  const std::vector<Attachment> attachments = ipv4_attachments(scope);
  for (const PortView* view : scope.in_use) {
    if (auto outcome = judge_subnets(scope, view, attachments)) report.add(*view, std::move(*outcome));
  }
  report.if_empty("no active port has an IPv4 subnet that this source gives");
}

void net_lossless(const Scope& scope, Report& report) {
  const auto& all = scope.caller.qos;
  for (const PortView* view : scope.in_use) {
    if (report.if_link_layer_unread(*view) || !view->is_roce()) continue;
    for (const std::string& netdev : physical_netdevs(view->port)) {
      const Reading<NetdevQos> qos = !all ? all.error() : all->contains(netdev) ? all->at(netdev) : Error{};
      if (qos.failed()) report.add(*view, undecided(qos.error(), "a priority with PFC"));
      if (!qos) continue;
      for (const TrafficClass& traffic : traffic_classes(scope, *view)) {
        report.add(*view, judge_class(*qos, netdev, traffic));
      }
    }
  }
  report.if_empty("no active RoCE port has DCB settings that this source gives");
}

}  // namespace verbena::checks
