#include "faults/fault.hpp"
#include "model/subnet.hpp"

namespace verbena::faults {
namespace {

constexpr const char* kOwnSubnet = "a subnet of its own, arp_ignore or source routing";

struct PortAddress {
  const PortView* view;
  std::string netdev;
  IpAddress ip;
  std::string vrf;
};

// Only IPv4: neighbour discovery answers on the interface that has the address, where ARP answers on any.
std::vector<PortAddress> ipv4_addresses(const NodeState& node) {
  const auto& network = node.caller.network;
  std::vector<PortAddress> found;
  for (const PortView* view : node.in_use) {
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
bool has_source_rule(const Routing& routing, const PortAddress& own, const PortAddress& other) {
  return std::ranges::any_of(routing.source_rules, [&](const IpAddress& from) {
    return in_subnet(own.ip.address, from) && !in_subnet(other.ip.address, from);
  });
}

Outcome judge_shared_subnet(const NodeState& node, const PortAddress& own, const PortAddress& other) {
  const std::string observed = fmt::format("{} ({}/{}) shares its subnet with {}", own.netdev, own.ip.address,
                                           *own.ip.prefix_length, other.netdev);
  const auto& network = node.caller.network;
  if (!network) return unread(network.error(), "sysctls", kOwnSubnet);
  if (network->arp_ignore && ignores_foreign_arp(*network->arp_ignore, own.netdev)) {
    return passed(observed + ", with arp_ignore", kOwnSubnet);
  }
  if (network->routing && has_source_rule(*network->routing, own, other)) {
    return passed(observed + ", with source routing", kOwnSubnet);
  }
  if (!network->arp_ignore) return unread(network->arp_ignore.error(), "arp_ignore", kOwnSubnet);
  if (network->routing.failed()) return undecided(network->routing.error(), kOwnSubnet);
  // On InfiniBand only rdma_cm goes by IP addresses; and files do not show the rules.
  return (own.view->is_infiniband() || !network->routing ? advised : failed)(
      observed, kOwnSubnet,
      "Run `sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2`, and "
      "give each address a table: `ip rule add from " +
          own.ip.address + " table N`.");
}

std::optional<Outcome> judge_subnets(const NodeState& node, const PortView* view,
                                     const std::vector<PortAddress>& addresses) {
  std::optional<Outcome> result;
  for (const PortAddress& own : addresses) {
    if (own.view != view) continue;
    if (!result) result = passed(fmt::format("{}/{}", own.ip.address, *own.ip.prefix_length), kOwnSubnet);
    for (const PortAddress& other : addresses) {
      if (other.view == view || other.netdev == own.netdev || other.vrf != own.vrf) continue;
      if (!in_subnet(other.ip.address, own.ip) && !in_subnet(own.ip.address, other.ip)) continue;
      result = judge_shared_subnet(node, own, other);
      if (result->status != CheckStatus::pass) return result;
    }
  }
  return result;
}

void judge_shared_subnets(const NodeState& node, Findings& findings) {
  const std::vector<PortAddress> addresses = ipv4_addresses(node);
  for (const PortView* view : node.in_use) {
    if (auto outcome = judge_subnets(node, view, addresses)) findings.add(*view, std::move(*outcome));
  }
}

}  // namespace

Fault shared_subnets() {
  return {.id = "net.subnets",
          .alarm = "shared_subnet",
          .title = "NICs that share a subnet keep their traffic apart",
          .symptom = "All traffic on one NIC",
          .rule =
              "Two active rails fail when they share an IPv4 subnet without `arp_ignore` 1 or 2, a source "
              "rule for each, or separate VRFs. On InfiniBand that gives advice.",
          .if_nothing = "no active port has an IPv4 subnet that this source gives",
          .judge = judge_shared_subnets};
}

}  // namespace verbena::faults
