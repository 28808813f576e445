#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

Outcome judge_listing(const NodeState& node, const DeviceView& view) {
  constexpr const char* kExpected = "listed by libibverbs";
  const Device& device = view.device;
  // libibverbs leaves out a device whose node is absent, whatever its provider.
  if (!view.access.is(NodeAccess::usable)) return skipped("it has no usable device node");
  if (std::ranges::count(*node.caller.verbs_devices, device.name) > 0) return passed(kExpected, kExpected);
  return failed(
      "in sysfs, but libibverbs does not list it", kExpected,
      fmt::format("Install the {} provider here (ibverbs-providers on Debian, libibverbs on Red Hat), and "
                  "see that /etc/libibverbs.d names it. A device that is being deleted looks the same.",
                  device.driver ? driver_family(device) : "device's"));
}

void judge_provider(const NodeState& node, Findings& findings) {
  const auto& listed = node.caller.verbs_devices;
  if (!node.options.for_caller || std::ranges::none_of(node.snapshot.devices, &Device::in_kernel)) return;
  if (!listed) return findings.add(kNode, unread(listed.error(), "the list of libibverbs", "a provider"));
  // A container brings its own library.
  const Blame blame =
      node.caller.device_nodes && node.caller.device_nodes->filled_by_kernel ? Blame::node : Blame::caller;
  for (const DeviceView& view : node.devices) {
    if (view.device.in_kernel && !view.withheld && view.is_needed())
      findings.add(view, judge_listing(node, view) | blame);
  }
}

}  // namespace

Fault provider() {
  return {
      .id = "verbs.provider",
      .title = "libibverbs has a provider for each device",
      .symptom = "A silent fall-back to TCP",
      .rule =
          "A rail fails when it is in sysfs and has its node, but the caller's libibverbs does not list it.",
      .if_nothing = "no verbs device",
      .judge = judge_provider};
}

}  // namespace verbena::faults
