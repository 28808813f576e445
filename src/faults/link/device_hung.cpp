#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

void judge_device_hung(const NodeState& node, Findings& findings) {
  for (const DeviceView& view : node.devices) {
    const Device& device = view.device;
    if (!device.failure || device.failure->cause != Cause::timed_out || !view.is_shown()) continue;
    Outcome outcome = undecided(*device.failure, "a device that answers");
    outcome.is_problem = true;
    outcome.summary = outcome.observed;
    const auto is_its = [&device](const SourceStatus& source) {
      return source.device == device.name && (source.stuck || source.error);
    };
    const auto source = std::ranges::find_if(node.snapshot.sources, is_its);
    outcome.detail = source != node.snapshot.sources.end() ? source->name : "device";
    findings.add(view, std::move(outcome));
  }
}

}  // namespace

Fault device_hung() {
  return {.id = "port.state",
          .alarm = "source_stuck",
          .required = true,
          .rule = "A device whose read outlasts `--timeout` is unknown.",
          .judge = judge_device_hung};
}

}  // namespace verbena::faults
