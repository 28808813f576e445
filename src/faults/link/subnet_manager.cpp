#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

void judge_subnet_manager(const NodeState& node, Findings& findings) {
  constexpr const char* kExpected = "a subnet manager";
  for (const PortView& view : node.ports) {
    const Reading<unsigned>& lid = view.port.sm_lid;
    if (!view.is_watched() || !view.state || view.is_down() || findings.if_link_layer_unread(view) ||
        !view.is_infiniband())
      continue;
    findings.add(view, !lid        ? unread(lid.error(), "sm_lid", kExpected)
                       : *lid != 0 ? passed(fmt::format("at LID {}", *lid), kExpected)
                                   : failed("sm_lid is 0", kExpected,
                                            "Start a subnet manager on this fabric: `systemctl start opensm` "
                                            "on one host, or the switch's own."));
  }
}

}  // namespace

Fault subnet_manager() {
  return {.id = "port.subnet_manager",
          .alarm = "no_subnet_manager",
          .title = "InfiniBand links have a subnet manager",
          .symptom = "A port stuck in INIT",
          .rule = "A link that is up fails when its `sm_lid` is 0.",
          .if_nothing = "no InfiniBand link",
          .judge = judge_subnet_manager};
}

}  // namespace verbena::faults
