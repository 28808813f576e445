#include <fmt/core.h>

#include <algorithm>

#include "faults/rules.hpp"

namespace verbena::checks {
namespace {

Reading<std::string> attribute_value(const std::vector<Attribute>& attributes, std::string_view name) {
  const Attribute* attribute = find_attribute(attributes, name);
  return attribute != nullptr ? attribute->value : Reading<std::string>();
}

Outcome judge_npu_link(const Device& npu, const Port& port) {
  if (!port.state) return undecided(port.state.error(), "active");
  if (*port.state != PortState::active) {
    return failed(
        std::string(to_string(*port.state)), "active",
        fmt::format("Check the cable, the switch port and the optics (`hccn_tool -i {} -optical -g`).",
                    chip_id(npu)));
  }
  return passed("active", "active");
}

Outcome judge_npu_health(const Device& npu) {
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

Outcome judge_npu_address(const Device& npu, const Port& port) {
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

}  // namespace

void npu_link(const Scope& scope, Report& report) {
  for (const PortView& view : scope.npu_ports) report.add(view, judge_npu_link(view.device, view.port));
  report.if_empty("no NPU with a port");
}

void npu_health(const Scope& scope, Report& report) {
  for (const DeviceView& npu : scope.npus) report.add(npu.device, judge_npu_health(npu.device));
  report.if_empty("no NPU");
}

void npu_address(const Scope& scope, Report& report) {
  for (const PortView& view : scope.npu_ports) report.add(view, judge_npu_address(view.device, view.port));
  report.if_empty("no NPU with a port");
}

}  // namespace verbena::checks
