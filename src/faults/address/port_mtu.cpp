#include <bit>
#include "faults/fault.hpp"
#include "model/trials.hpp"

namespace verbena::faults {
namespace {

// What the kernel sets aside for RoCE's headers when it derives the RDMA MTU from the netdev's.
constexpr unsigned kRoceHeaderBytes = 96;

constexpr unsigned kLargestRoceMtu = 4096;

// What Ethernet's default of 1500 gives. Less is never meant.
constexpr unsigned kLeastSaneMtu = 1024;

const Netdev* carrying_netdev(const PortView& view) {
  return view.is_roce() ? top_netdev(view.port) : nullptr;
}

// irdma sets nothing aside.
unsigned roce_mtu_within(const PortView& view, unsigned netdev_mtu) {
  const unsigned headers = driver_family(view.device) == "irdma" ? 0 : kRoceHeaderBytes;
  return std::min(std::bit_floor(netdev_mtu - std::min(netdev_mtu, headers)), kLargestRoceMtu);
}

// Only verbs gives the active MTU; from files it follows from the netdev's.
Reading<unsigned> mtu_of(const PortView& view) {
  const Netdev* netdev = carrying_netdev(view);
  if (view.port.active_mtu || netdev == nullptr) return view.port.active_mtu;
  return netdev->mtu || netdev->mtu.failed()
             ? netdev->mtu.map([&view](unsigned bytes) { return roce_mtu_within(view, bytes); })
             : view.port.active_mtu;
}

std::string mtu_remedy(const PortView& view, unsigned wanted) {
  if (!view.device.in_kernel) {
    return fmt::format(
        "Run `hccn_tool -i {} -mtu -s size {}`, once the switches and the peers allow as much.",
        chip_id(view.device), wanted + kRoceHeaderBytes + 8);
  }
  if (!view.is_roce()) return "Raise the MTU of the switch port, and of the partition in the subnet manager.";
  const Netdev* netdev = carrying_netdev(view);
  return fmt::format("Run `ip link set {} mtu {}`, once the switches and the peers allow as much.",
                     netdev != nullptr ? netdev->name : "NETDEV", wanted + kRoceHeaderBytes + 8);
}

// A small VLAN harms only the jobs that use it.
std::optional<Outcome> mtu_against_netdevs(const PortView& view, unsigned mtu) {
  if (!view.is_roce()) return {};
  for (const Netdev* netdev : netdevs_of(view.port)) {
    if (!netdev->mtu || roce_mtu_within(view, *netdev->mtu) >= mtu) continue;
    return (netdev == carrying_netdev(view) ? failed : advised)(
        fmt::format("{}, but {} has MTU {}", mtu, netdev->name, *netdev->mtu),
        fmt::format("a netdev MTU of {} or more", mtu + kRoceHeaderBytes),
        fmt::format("Run `ip link set {} mtu {}`.", netdev->name, mtu + kRoceHeaderBytes + 8));
  }
  return {};
}

std::optional<Outcome> mtu_against_peers(const Trials* trials, const PortView& view, unsigned mtu) {
  if (trials == nullptr) return {};
  for (const PeerTrial& trial : trials->peers) {
    const unsigned theirs = trial.remote.mtu.value_or(mtu);
    if (trial.rail != view.name || theirs == mtu) continue;
    return failed(std::to_string(mtu), fmt::format("{}, as {} has", theirs, trial.peer),
                  theirs > mtu ? mtu_remedy(view, theirs) : "Raise the MTU on " + trial.peer + ".");
  }
  return {};
}

Outcome judge_mtu(const NodeState& node, const Trials* trials, const PortView& view) {
  const std::optional<unsigned> wanted = view.expected != nullptr ? view.expected->mtu : std::nullopt;
  const unsigned least = wanted.value_or(kLeastSaneMtu);
  const std::string expected = fmt::format("{} or more", least);
  const Reading<unsigned> mtu = mtu_of(view);
  if (!mtu && view.owner.withheld) return skipped("the device is not granted to this caller");
  if (!mtu) {
    return wanted && mtu.failed() ? undecided(mtu.error(), expected, true)
                                  : unread(mtu.error(), "the MTU", expected);
  }
  const std::string observed = std::to_string(*mtu);
  const unsigned most = view.port.max_mtu ? *view.port.max_mtu : view.is_roce() ? kLargestRoceMtu : *mtu;
  if (*mtu < least) return failed(observed, expected, mtu_remedy(view, wanted.value_or(most)));
  if (auto outcome = mtu_against_peers(trials, view, *mtu)) return *outcome;
  if (auto outcome = mtu_against_netdevs(view, *mtu)) return *outcome;
  if (wanted || *mtu >= most || !(view.is_roce() || view.is_infiniband())) return passed(observed, expected);
  const auto& peers = node.peers(view);
  const auto larger = std::ranges::count_if(
      peers, [&](const PortView* peer) { return peer->is_active() && mtu_of(*peer).optional() > *mtu; });
  return (2 * larger > std::ssize(peers) ? warned : advised)(
      observed, fmt::format("{}, the port's largest", most), mtu_remedy(view, most));
}

void judge_port_mtu(const NodeState& node, Findings& findings) {
  for (const PortView* view : node.active) {
    if (view->is_needed()) findings.add(*view, judge_mtu(node, findings.options.trials, *view));
  }
}

}  // namespace

Fault port_mtu() {
  return {.id = "port.mtu",
          .alarm = "mtu_wrong",
          .title = "The MTU is large, and agrees with netdev, inventory and peer",
          .symptom = "Length errors, or a silent hang",
          .rule =
              "A port fails below the inventory's `mtu` (1024 with none), above what its netdev carries, or "
              "when it differs from a peer's. A VLAN that is too small gives advice, as does an MTU below "
              "the port's largest that no inventory allows. That warns where most of its peers have more.",
          .if_nothing = "no active port",
          .judge = judge_port_mtu};
}

}  // namespace verbena::faults
