#include "faults/fault.hpp"

namespace verbena::faults {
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

Outcome judge_verbs_node(const NodeState& node, const DeviceView& view) {
  const DeviceNodes& nodes = *node.caller.device_nodes;
  const Reading<std::string>& name = view.device.verbs_node;
  if (!name && name.error().cause == Cause::unsupported && node.snapshot.origin == Origin::live) {
    return failed("the kernel offers no uverbs device", kOpenableNode, "Run `modprobe ib_uverbs`.");
  }
  if (!view.access) return unread(view.access.error(), "the uverbs device", kOpenableNode);
  Outcome outcome = judge_node(nodes, *name, "ib_uverbs");
  // Nobody withholds a device by taking its node out of the host's /dev.
  const bool is_hosts = view.access.is(NodeAccess::missing) && nodes.filled_by_kernel;
  if (view.withheld && !is_hosts) return skipped("not granted to this caller: " + outcome.observed);
  if (view.withheld) outcome.status = CheckStatus::warn;
  return outcome | (is_hosts || !outcome.is_problem ? Blame::node : Blame::caller);
}

void judge_device_node(const NodeState& node, Findings& findings) {
  const auto& nodes = node.caller.device_nodes;
  if (std::ranges::none_of(node.snapshot.devices, &Device::in_kernel)) return;
  if (!nodes) return findings.add(kNode, unread(nodes.error(), "/dev", kOpenableNode));
  const auto is_rail = [](const PortView& view) { return view.role == Role::fabric; };
  for (const DeviceView& view : node.devices) {
    if (view.device.in_kernel && (view.is_needed() || std::ranges::any_of(view.ports, is_rail)))
      findings.add(view, judge_verbs_node(node, view));
  }
  if (std::ranges::none_of(node.devices,
                           [](const DeviceView& view) { return view.device.verbs_node.known(); }))
    return;
  Outcome manager = judge_node(*nodes, "rdma_cm", "rdma_ucm");
  // NCCL and most MPIs connect without it.
  if (manager.is_problem) manager = advised(manager.observed, manager.expected, manager.remedy);
  findings.add("rdma_cm", manager | Blame::caller);
}

}  // namespace

Fault device_node() {
  return {.id = "verbs.device_node",
          .alarm = "no_device_node",
          .title = "The caller may open the device nodes",
          .symptom = "A silent fall-back to TCP",
          .rule =
              "A rail fails when its node under /dev/infiniband is missing, denied or stale. Only a node "
              "that the host's own /dev lacks is the node's fault. Where a container or user has other "
              "devices, one that it was not granted and does not name is left out of all checks. A missing "
              "rdma_cm gives advice.",
          .if_nothing = "no verbs device",
          .judge = judge_device_node};
}

}  // namespace verbena::faults
