#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

void judge_npu_link(const NodeState& node, Findings& findings) {
  for (const PortView& view : node.ports) {
    if (view.device.in_kernel) continue;
    if (!view.state || view.is_active()) {
      findings.add(view, view.state ? passed("active", "active") : undecided(view.state.error(), "active"));
      continue;
    }
    Outcome outcome =
        failed(std::string(to_string(*view.state)), "active",
               fmt::format("Check the cable, the switch port and the optics (`hccn_tool -i {} -optical -g`).",
                           chip_id(view.device)));
    outcome.summary = "the link is down";
    findings.add(view, std::move(outcome));
  }
}

}  // namespace

Fault npu_link() {
  return {.id = "npu.link",
          .alarm = "link_down",
          .required = true,
          .title = "Each NPU's port is up",
          .symptom = "One chip is unreachable",
          .rule = "A chip fails when hccn_tool reports its link down.",
          .if_nothing = "no NPU with a port",
          .judge = judge_npu_link};
}

}  // namespace verbena::faults
