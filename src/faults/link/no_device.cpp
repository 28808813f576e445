#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

// Every device is in another network namespace, as when pods have taken them all.
void judge_all_elsewhere(const NodeState& node, Findings& findings) {
  constexpr const char* kExpected = "an RDMA device";
  if (node.options.for_caller) {
    findings.add(kNode, failed("every RDMA device is in another network namespace", kExpected,
                               "Give this pod or namespace a device, or run the check where one is.") |
                            Blame::caller);
  } else if (node.devices.empty()) {
    findings.add(kNode, undecided({Cause::denied, node.snapshot.unseen->text()}, kExpected, true));
  }
}

void judge_no_device(const NodeState& node, Findings& findings) {
  const auto has_moved = [](const DeviceView& view) { return view.device.moved_to.has_value(); };
  if (node.devices.empty() ? node.snapshot.has_unseen() : std::ranges::all_of(node.devices, has_moved))
    return judge_all_elsewhere(node, findings);
  if (!node.devices.empty() || !node.snapshot.discovery_problems.empty() || !node.past.absent.empty() ||
      node.options.inventory)
    return;
  const DeviceFilter& filter = node.options.filter;
  findings.add(kNode,
               failed(filter.include.empty() ? "no RDMA device"
                                             : "no RDMA device matches " + join(filter.include, " or "),
                      "an RDMA device",
                      filter != DeviceFilter()
                          ? "--device and --exclude leave none: `verbena status` lists the devices."
                          : "Install rdma-core, and load the adapter's RDMA driver (mlx5_ib, bnxt_re, irdma, "
                            "efa). `lspci` and `dmesg` show whether the adapter was found."));
}

}  // namespace

Fault no_device() {
  return {.id = "port.state",
          .rule =
              "A node with no RDMA device fails. That raises no alarm, so that the agent can run on every "
              "node of a mixed cluster. If all are in other network namespaces, only `check` fails, and it "
              "blames its caller.",
          .judge = judge_no_device};
}

}  // namespace verbena::faults
