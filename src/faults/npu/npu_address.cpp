#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

Outcome judge_address(const Device& npu, const Port& port) {
  const auto configured = attribute_value(port.attributes, "configured_address");
  const std::string expected = configured ? *configured + ", as in /etc/hccn.conf" : "an address";
  if (!port.netdev) return unread(port.netdev.error(), "the address", expected);
  const auto& addresses = port.netdev->addresses;
  if (!addresses) return unread(addresses.error(), "the address", expected);
  const std::string remedy =
      fmt::format("Run `hccn_tool -i {} -ip -s address {} netmask NETMASK`, or correct /etc/hccn.conf.",
                  chip_id(npu), configured ? *configured : "ADDRESS");
  if (addresses->empty()) return failed("no address", expected, remedy);
  const std::string& live = addresses->front().address;
  if (configured.failed()) return undecided(configured.error(), "the address in /etc/hccn.conf");
  return !configured || *configured == live ? passed(live, expected) : failed(live, expected, remedy);
}

void judge_npu_address(const NodeState& node, Findings& findings) {
  for (const PortView& view : node.ports) {
    if (!view.device.in_kernel) findings.add(view, judge_address(view.device, view.port));
  }
}

}  // namespace

Fault npu_address() {
  return {.id = "npu.address",
          .alarm = "no_address",
          .title = "Each NPU has its configured address",
          .symptom = "One chip is unreachable",
          .rule = "A chip fails when it has no address, or another than /etc/hccn.conf gives.",
          .if_nothing = "no NPU with a port",
          .judge = judge_npu_address};
}

}  // namespace verbena::faults
