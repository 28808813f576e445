#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "derive/ports.hpp"
#include "faults/rules.hpp"
#include "model/trials.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kRateRemedy =
    "Reseat or replace the cable, and check the speed and width that the switch port allows.";
// What the kernel sets aside for RoCE's headers when it derives the RDMA MTU from the netdev's.
constexpr unsigned kRoceHeaderBytes = 96;
constexpr unsigned kLargestRoceMtu = 4096;
// What Ethernet's default of 1500 gives. Less is never meant.
constexpr unsigned kLeastSaneMtu = 1024;

bool are_like_rails(const PortView& a, const PortView& b) {
  return a.port.link_layer.optional() == b.port.link_layer.optional() &&
         a.device.driver.optional() == b.device.driver.optional() &&
         a.device.model.optional() == b.device.model.optional() &&
         a.device.board_id.optional() == b.device.board_id.optional() &&
         a.port.bond.has_value() == b.port.bond.has_value();
}

Outcome rate_against_rails(const Scope& scope, const PortView& view) {
  const Reading<double> rate = rate_of(view.port);
  if (!rate) return unread(rate.error(), "the rate", "the rate of like ports");
  const PortView* fastest = &view;
  double most = *rate;
  for (const PortView* other : scope.active_with_npus()) {
    const Reading<double> other_rate = rate_of(other->port);
    if (!other_rate || *other_rate <= most || !are_like_rails(view, *other)) continue;
    fastest = other;
    most = *other_rate;
  }
  const std::string observed = fmt::format("{} Gb/s", *rate);
  if (fastest == &view) return passed(observed, "the rate of like ports");
  return warned(observed, fmt::format("{} Gb/s, as {} has", most, fastest->name), kRateRemedy);
}

const Netdev* carrying_netdev(const PortView& view) {
  return view.is_roce() ? top_netdev(view.port) : nullptr;
}

unsigned roce_mtu_within(unsigned netdev_mtu) {
  return std::min(std::bit_floor(netdev_mtu - std::min(netdev_mtu, kRoceHeaderBytes)), kLargestRoceMtu);
}

// Only verbs gives the active MTU; from files it follows from the netdev's.
Reading<unsigned> mtu_of(const PortView& view) {
  const Netdev* netdev = carrying_netdev(view);
  if (view.port.active_mtu || netdev == nullptr) return view.port.active_mtu;
  return netdev->mtu || netdev->mtu.failed() ? netdev->mtu.map(roce_mtu_within) : view.port.active_mtu;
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

std::optional<Outcome> mtu_against_netdevs(const PortView& view, unsigned mtu) {
  if (!view.is_roce()) return {};
  for (const Netdev* netdev : netdevs_of(view.port)) {
    if (!netdev->mtu || roce_mtu_within(*netdev->mtu) >= mtu) continue;
    Outcome outcome =
        failed(fmt::format("{}, but {} has MTU {}", mtu, netdev->name, *netdev->mtu),
               fmt::format("a netdev MTU of {} or more", mtu + kRoceHeaderBytes),
               fmt::format("Run `ip link set {} mtu {}`.", netdev->name, mtu + kRoceHeaderBytes + 8));
    // A small VLAN harms only the jobs that use it.
    if (netdev != carrying_netdev(view)) outcome.status = CheckStatus::warn;
    return outcome;
  }
  return {};
}

std::optional<Outcome> mtu_against_peers(const Scope& scope, const PortView& view, unsigned mtu) {
  if (scope.settings.trials == nullptr) return {};
  for (const PeerTrial& trial : scope.settings.trials->peers) {
    const unsigned theirs = trial.remote.mtu.value_or(mtu);
    if (trial.rail != view.name || theirs == mtu) continue;
    return failed(std::to_string(mtu), fmt::format("{}, as {} has", theirs, trial.peer),
                  theirs > mtu ? mtu_remedy(view, theirs) : "Raise the MTU on " + trial.peer + ".");
  }
  return {};
}

Outcome judge_mtu(const Scope& scope, const PortView& view) {
  const std::optional<unsigned> wanted = view.expected != nullptr ? view.expected->mtu : std::nullopt;
  const unsigned least = wanted.value_or(kLeastSaneMtu);
  const std::string expected = fmt::format("{} or more", least);
  const Reading<unsigned> mtu = mtu_of(view);
  if (!mtu && view.owner.withheld) return skipped("the device is not granted to this caller");
  if (!mtu) {
    return wanted && mtu.failed() ? undecided_but_required(mtu.error(), expected)
                                  : unread(mtu.error(), "the MTU", expected);
  }
  const std::string observed = std::to_string(*mtu);
  const unsigned most = view.port.max_mtu ? *view.port.max_mtu : view.is_roce() ? kLargestRoceMtu : *mtu;
  if (*mtu < least) return failed(observed, expected, mtu_remedy(view, wanted.value_or(most)));
  if (auto outcome = mtu_against_peers(scope, view, *mtu)) return *outcome;
  if (auto outcome = mtu_against_netdevs(view, *mtu)) return *outcome;
  if (wanted || *mtu >= most || !(view.is_roce() || view.is_infiniband())) return passed(observed, expected);
  return warned(observed, fmt::format("{}, the port's largest", most), mtu_remedy(view, most));
}

Outcome judge_pkey(const Scope& scope, const PortView& view) {
  constexpr unsigned kFullMember = 0x8000;
  const JobSetting* chosen = scope.library_uses("NCCL_", view) ? scope.setting("NCCL_IB_PKEY") : nullptr;
  const std::optional<std::uint64_t> number = chosen != nullptr ? number_in(*chosen) : 0;
  if (!number) {
    return failed("NCCL_IB_PKEY is " + quoted_text(chosen->value), "a number",
                  "Set NCCL_IB_PKEY to an index of the port's P_Key table, or unset it.");
  }
  const std::uint64_t index = *number;
  const std::string expected = fmt::format("a full member at index {}", index);
  if (!view.port.pkeys) return unread(view.port.pkeys.error(), "P_Keys", expected);
  const std::vector<Pkey>& pkeys = *view.port.pkeys;
  const auto is_full = [](const Pkey& pkey) { return pkey.key > kFullMember; };
  const auto at_index = std::ranges::find(pkeys, index, &Pkey::index);
  const std::string observed = at_index == pkeys.end()
                                   ? fmt::format("index {} is empty", index)
                                   : fmt::format("{:#06x} at index {}", at_index->key, index);
  if (at_index != pkeys.end() && is_full(*at_index)) return passed(observed, expected);
  const auto other = std::ranges::find_if(pkeys, is_full);
  return failed(
      observed, expected,
      other == pkeys.end()
          ? "Make this port a full member in the subnet manager's partitions.conf."
          : fmt::format("Set NCCL_IB_PKEY={} (UCX_IB_PKEY={:#x}), or have the subnet manager put that "
                        "partition first (indx0).",
                        other->index, other->key & ~kFullMember));
}

// The inventory's rate is a floor.
Outcome rate_against_inventory(const Port& port, double least_gbps) {
  const std::string expected = fmt::format("{} Gb/s or more", least_gbps);
  const Reading<double> rate = rate_of(port);
  if (!rate) return undecided_but_required(rate.error(), expected);
  const std::string observed = fmt::format("{} Gb/s", *rate);
  return *rate >= least_gbps ? passed(observed, expected) : failed(observed, expected, kRateRemedy);
}

}  // namespace

void port_rate(const Scope& scope, Report& report) {
  for (const PortView* view : scope.active_with_npus()) {
    const bool stated = view->expected != nullptr && view->expected->rate_gbps;
    report.add(*view, stated ? rate_against_inventory(view->port, *view->expected->rate_gbps)
                             : rate_against_rails(scope, *view));
  }
  report.if_empty("no active port");
}

void port_mtu(const Scope& scope, Report& report) {
  for (const PortView* view : scope.active_with_npus()) report.add(*view, judge_mtu(scope, *view));
  report.if_empty("no active port");
}

void port_pkey(const Scope& scope, Report& report) {
  for (const PortView* view : scope.in_use) {
    report.if_link_layer_unread(*view);
    if (view->is_infiniband()) report.add(*view, judge_pkey(scope, *view));
  }
  report.if_empty("no active InfiniBand port");
}

}  // namespace verbena::checks
