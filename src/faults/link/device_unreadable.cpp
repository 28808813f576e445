#include "derive/tracker.hpp"
#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

Outcome cannot_read(const Error& reason, std::string_view what, std::string expected) {
  Outcome outcome = undecided(reason, std::move(expected));
  outcome.is_problem = true;
  outcome.summary = std::string(what) + reason.text();
  return outcome;
}

void judge_device_unreadable(const NodeState& node, Findings& findings) {
  for (const DeviceView& view : node.devices) {
    const Device& device = view.device;
    if (!view.is_shown() || (device.failure && device.failure->cause == Cause::timed_out)) continue;
    // A VF leaves whenever it is given to a pod, and a rename looks the same until the next sample.
    if (has_vanished(device) && (device.is_virtual_function() || !node.past.is_one_reading)) continue;
    if (device.failure) {
      findings.add(view, cannot_read(*device.failure, "", "a device that answers"));
    } else if (device.ports.empty() && device.in_kernel) {
      Outcome outcome = cannot_read({Cause::failed, "no port of it was read"}, "", "a device with ports");
      outcome.is_problem &= node.snapshot.origin != Origin::dump;
      findings.add(view, std::move(outcome));
    }
    for (const PortView& each : view.ports) {
      if (each.state || device.failure || !each.is_watched()) continue;
      Outcome outcome = cannot_read(each.state.error(), "its state is unknown: ", "active");
      outcome.is_problem = each.state.error().cause != Cause::not_read;
      findings.add(each, std::move(outcome));
    }
  }
  for (const Problem& problem : node.snapshot.discovery_problems) {
    Outcome outcome = cannot_read({Cause::failed, problem.message}, "", "a whole list of devices");
    outcome.is_problem = node.past.is_one_reading || is_first_read_over(node.snapshot);
    findings.add(problem.subject, std::move(outcome));
  }
}

}  // namespace

Fault device_unreadable() {
  return {.id = "port.state",
          .alarm = "device_unreadable",
          .timing = {.fire_after = std::chrono::seconds(1)},
          .required = true,
          .needs_link = false,
          .rule = "So is a port whose state cannot be read, and a list of devices that may be short.",
          .judge = judge_device_unreadable};
}

}  // namespace verbena::faults
