#include "faults/fault.hpp"
#include "faults/trials/moved.hpp"

namespace verbena::faults {
namespace {

void judge_own_address(const NodeState& node, Findings& findings) {
  const auto& pings = findings.options.trials->self_pings;
  for (const PortView* view : node.in_use) {
    if (!pings.contains(view->name)) continue;
    const Reading<Duration>& ping = pings.at(view->name);
    findings.add(*view, !ping && ping.error().cause == Cause::not_read
                            ? skipped(ping.error().text())
                            : judge_ping(ping,
                                         "See that `lo` is up, and that no firewall rule or "
                                         "icmp_echo_ignore_all drops the packets."));
  }
}

}  // namespace

Fault own_address() {
  return {.id = "net.self",
          .needs = Needs::traffic,
          .title = "Each port's own address answers",
          .symptom = "Connections cannot be set up",
          .rule = "Each address of each active rail is pinged.",
          .if_nothing = "no active port has an address",
          .judge = judge_own_address};
}

}  // namespace verbena::faults
