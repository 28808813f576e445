#include <fmt/core.h>

#include <algorithm>

#include "analyze/checks/rules.hpp"

namespace verbena::checks {
namespace {

Reading<std::string> attribute_value(const std::vector<Attribute>& attributes, std::string_view name) {
  const Attribute* attribute = find_attribute(attributes, name);
  return attribute != nullptr ? attribute->value : Reading<std::string>();
}

// The physical id, which hccn_tool takes.
std::string chip_id(const Device& npu) { return npu.name.substr(std::min<std::size_t>(3, npu.name.size())); }

Outcome judge_npu_link(const Scope& scope, const Device& npu, const Port& port) {
  if (!port.state) return undecided(port.state.error(), "active");
  if (*port.state != PortState::active) {
    return failed(
        std::string(to_string(*port.state)), "active",
        fmt::format("Check the cable, the switch port and the optics (`hccn_tool -i {} -optical -g`).",
                    chip_id(npu)));
  }
  const auto* entry =
      scope.settings.inventory ? scope.settings.inventory->find_port(npu.name, port.number) : nullptr;
  return entry != nullptr && entry->rate_gbps ? rate_against_inventory(port, *entry->rate_gbps)
                                              : passed("active", "active");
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
  return passed(fmt::format("{}; network probe: {}", chip ? *chip : "no health given",
                            network.is("Success") ? "Success" : "not set up"),
                kExpected);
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
  for (const Device* npu : scope.npus) {
    for (const Port& port : npu->ports) {
      report.add(port_name(*npu, port), judge_npu_link(scope, *npu, port), npu->name);
    }
  }
  report.if_empty("no NPU with a port");
}

void npu_health(const Scope& scope, Report& report) {
  for (const Device* npu : scope.npus) report.add(*npu, judge_npu_health(*npu));
  report.if_empty("no NPU");
}

void npu_address(const Scope& scope, Report& report) {
  for (const Device* npu : scope.npus) {
    for (const Port& port : npu->ports)
      report.add(port_name(*npu, port), judge_npu_address(*npu, port), npu->name);
  }
  report.if_empty("no NPU with a port");
}

}  // namespace verbena::checks
