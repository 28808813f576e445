#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "derive/ports.hpp"
#include "faults/rules.hpp"
#include "model/trials.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kOpenableNode = "a node that this caller may read and write";

Outcome judge_node(const DeviceNodes& nodes, const std::string& node, const char* module) {
  const std::string path = "/dev/infiniband/" + node;
  const std::string pass_in =
      fmt::format("Start the container with `--device {}`, or with the pod's RDMA resource.", path);
  switch (nodes.access(node)) {
    case NodeAccess::usable: return passed(path, kOpenableNode);
    case NodeAccess::denied:
      return failed(
          path + " is denied", kOpenableNode,
          fmt::format("Run `chmod 666 {}`, as udev's rules do, and see that the job's device cgroup "
                      "allows it.",
                      path));
    case NodeAccess::stale:
      return failed(
          path + " is not the device that sysfs names", kOpenableNode,
          "The driver was reloaded since the node was made: restart the container, or make the node again.");
    case NodeAccess::missing: break;
  }
  return failed(
      path + " is missing", kOpenableNode,
      nodes.filled_by_kernel
          ? fmt::format("Run `modprobe {}`. If it is loaded, reload it, or make the node with mknod.", module)
          : pass_in);
}

Outcome judge_verbs_node(const Scope& scope, const DeviceView& view) {
  const DeviceNodes& nodes = *scope.caller.device_nodes;
  const Reading<std::string>& node = view.device.verbs_node;
  if (!node && node.error().cause == Cause::unsupported && scope.snapshot.origin == Origin::live) {
    return failed("the kernel offers no uverbs device", kOpenableNode, "Run `modprobe ib_uverbs`.");
  }
  if (!node) return unread(node.error(), "the uverbs device", kOpenableNode);
  Outcome outcome = judge_node(nodes, *node, "ib_uverbs");
  if (!view.withheld) return outcome;
  // Nobody withholds a device by taking its node out of the host's /dev.
  const bool odd = view.access.is(NodeAccess::missing) && nodes.filled_by_kernel;
  if (!odd) return skipped("not granted to this caller: " + outcome.observed);
  outcome.status = CheckStatus::warn;
  return outcome;
}

Outcome judge_provider(const Scope& scope, const DeviceView& view) {
  constexpr const char* kExpected = "listed by libibverbs";
  const Device& device = view.device;
  // libibverbs leaves out a device whose node is absent, whatever its provider.
  if (!view.may_open() || !device.verbs_node) return skipped("it has no usable device node");
  if (std::ranges::count(*scope.caller.verbs_devices, device.name) > 0) return passed(kExpected, kExpected);
  return failed(
      "in sysfs, but libibverbs does not list it", kExpected,
      fmt::format("Install the {} provider here (ibverbs-providers on Debian, libibverbs on Red Hat), and "
                  "see that /etc/libibverbs.d names it. A device that is being deleted looks the same.",
                  device.driver ? driver_family(*device.driver) : "device's"));
}

std::string open_remedy(const Error& error) {
  switch (error.errno_value) {
    case EAGAIN: return "Raise rdma.max in this cgroup or its ancestors: see limits.cgroup.";
    case EPERM:
    case ENOMEM:
      return "Raise the memlock limit (`ulimit -l unlimited`): see limits.memlock and limits.objects.";
    case EACCES: return "Give this user the device's node: see verbs.device_node.";
    default: return "See verbs.device_node and verbs.provider, and look in `dmesg` for the driver's reason.";
  }
}

}  // namespace

void verbs_device_node(const Scope& scope, Report& report) {
  const auto& nodes = scope.caller.device_nodes;
  if (scope.all_devices.empty()) return report.if_empty("no verbs device");
  if (!nodes) return report.add(kNode, unread(nodes.error(), "/dev", kOpenableNode));
  for (const DeviceView& view : scope.all_devices) report.add(view.device, judge_verbs_node(scope, view));
  const auto has_node = [](const DeviceView& view) { return view.device.verbs_node.known(); };
  if (std::ranges::none_of(scope.all_devices, has_node)) return;
  Outcome manager = judge_node(*nodes, "rdma_cm", "rdma_ucm");
  // NCCL and most MPIs connect without it.
  if (manager.status == CheckStatus::fail) manager.status = CheckStatus::warn;
  report.add("rdma_cm", std::move(manager));
}

void verbs_provider(const Scope& scope, Report& report) {
  const auto& listed = scope.caller.verbs_devices;
  if (scope.devices.empty()) return report.if_empty("no verbs device");
  if (!listed) return report.add(kNode, unread(listed.error(), "the list of libibverbs", "a provider"));
  for (const DeviceView* view : scope.devices) {
    if (!view->withheld) report.add(view->device, judge_provider(scope, *view));
  }
}

void verbs_open(const Scope& scope, Report& report) {
  constexpr const char* kExpected = "a PD, CQ, QP and MR";
  for (const auto& [device, opened] : scope.settings.trials->opens) {
    report.add(device,
               opened ? passed("made a PD, CQ, QP and MR", kExpected)
               : opened.error().cause == Cause::timed_out
                   ? undecided(opened.error(), kExpected)
                   : failed(opened.error().text(), kExpected, open_remedy(opened.error())),
               device);
  }
  report.if_empty("no device with an active port");
}

}  // namespace verbena::checks
