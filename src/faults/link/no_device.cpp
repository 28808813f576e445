#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

void judge_no_device(const NodeState& node, Findings& findings) {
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
              "node of a mixed cluster.",
          .judge = judge_no_device};
}

}  // namespace verbena::faults
