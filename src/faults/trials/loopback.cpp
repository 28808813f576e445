#include "faults/fault.hpp"
#include "faults/trials/moved.hpp"

namespace verbena::faults {
namespace {

void judge_loopback(const NodeState& node, Findings& findings) {
  const auto& loopbacks = findings.options.trials->loopbacks;
  for (const PortView* view : node.in_use) {
    if (!loopbacks.contains(view->name)) continue;
    findings.add(*view, judge_moved(loopbacks.at(view->name),
                                    "See gid.usable and the limits, and look in `dmesg`. If all is well "
                                    "there, reload the driver or reset the adapter."));
  }
}

}  // namespace

Fault loopback() {
  return {.id = "verbs.loopback",
          .needs = Needs::traffic,
          .title = "Each port moves data",
          .symptom = "A node that passes all else and moves nothing",
          .rule = "Each active rail makes an RDMA write to itself, and the bytes are compared.",
          .if_nothing = "no active port can be opened",
          .judge = judge_loopback};
}

}  // namespace verbena::faults
