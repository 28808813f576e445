#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

Outcome judge_chip(const Device& npu) {
  constexpr const char* kExpected = "OK, and a network probe that succeeds";
  const auto chip = attribute_value(npu.attributes, "health");
  const auto network =
      npu.ports.empty() ? Reading<std::string>() : attribute_value(npu.ports[0].attributes, "net_health");
  const std::string chip_remedy = "Read the fault with `npu-smi info -t health -i CARD -c CHIP`.";
  if (chip && *chip != "OK" && *chip != "Warning")
    return failed("health is " + *chip, kExpected, chip_remedy);
  // These two mean only that no probe has run yet.
  const bool unprobed = network.is("Init") || network.is("Detect ip set");
  if (network && !unprobed && *network != "Success") {
    return failed(
        "network probe: " + *network, kExpected,
        fmt::format(
            "Check the gateway, and that the probe's target answers (`hccn_tool -i {} -netdetect -g`).",
            chip_id(npu)));
  }
  if (chip.is("Warning")) return warned("health is Warning", kExpected, chip_remedy);
  if (chip.failed() || network.failed())
    return undecided(chip.failed() ? chip.error() : network.error(), kExpected);
  if (!chip && !network) return unread(chip.error(), "the chip's health", kExpected);
  if (!network && network.error().cause == Cause::not_read) {
    return undecided({Cause::timed_out, "the network probe was not read in time"}, kExpected);
  }
  const char* probe = !network ? "not offered" : unprobed ? "not set up" : "Success";
  return passed(fmt::format("{}; network probe: {}", chip ? *chip : "no health given", probe), kExpected);
}

void judge_npu_health(const NodeState& node, Findings& findings) {
  for (const DeviceView& view : node.devices) {
    if (!view.device.in_kernel) findings.add(view, judge_chip(view.device));
  }
}

}  // namespace

Fault npu_health() {
  return {.id = "npu.health",
          .alarm = "npu_unhealthy",
          .timing = {.severity = AlarmSeverity::critical},
          .title = "Each NPU is healthy",
          .symptom = "One chip is unreachable",
          .rule =
              "A chip fails when npu-smi reports Alarm or Critical, or its network probe fails. It warns at "
              "Warning.",
          .if_nothing = "no NPU",
          .judge = judge_npu_health};
}

}  // namespace verbena::faults
