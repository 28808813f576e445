#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "derive/ports.hpp"
#include "faults/rules.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kFullLink = "the full speed and width";

// VFs, emulated bridges and links that are off give 0 or all ones for a width.
bool is_real_link(const PciLink& link) {
  return link.speed_gts && link.max_speed_gts && link.width && link.max_width && *link.width > 0 &&
         *link.width <= 32 && *link.max_width > 0 && *link.max_width <= 32;
}

Error why_no_link(const PciLink& link) {
  for (const auto* speed : {&link.speed_gts, &link.max_speed_gts}) {
    if (speed->failed()) return speed->error();
  }
  return (link.width.failed() ? link.width : link.max_width).error();
}

std::string describe_link(double speed_gts, unsigned width) {
  return fmt::format("{} GT/s x{}", speed_gts, width);
}

// A link can do what the lesser of its two ends can.
PciLink joined_link(PciLink lower, const PciLink* upper) {
  if (upper == nullptr || !is_real_link(*upper)) return lower;
  lower.speed_gts = std::min(*lower.speed_gts, *upper->speed_gts);
  lower.width = std::min(*lower.width, *upper->width);
  lower.max_speed_gts = std::min(*lower.max_speed_gts, *upper->max_speed_gts);
  lower.max_width = std::min(*lower.max_width, *upper->max_width);
  return lower;
}

// Towards the root, functions pair up as the two ends of a link: the device and the port above it, then a
// switch's upstream port and the port above that.
std::vector<PciLink> links_to_root(const PciFunction& pci) {
  std::vector<const PciLink*> ends{&pci.link};
  for (const PciLink& bridge : pci.bridges) ends.push_back(&bridge);
  std::vector<PciLink> links;
  for (std::size_t i = 0; i < ends.size(); i += 2) {
    if (is_real_link(*ends[i]))
      links.push_back(joined_link(*ends[i], i + 1 < ends.size() ? ends[i + 1] : nullptr));
  }
  return links;
}

double fastest_port_gbps(const Device& device) {
  double most = 0;
  for (const Port& port : device.ports) {
    if (port.rate_gbps && port.state.is(PortState::active)) most = std::max(most, *port.rate_gbps);
  }
  return most;
}

Outcome judge_pci(const Device& device) {
  const PciLink& own = device.pci->link;
  if (!is_real_link(own)) return unread(why_no_link(own), "the link", kFullLink);
  const std::vector<PciLink> links = links_to_root(*device.pci);
  for (const PciLink& link : links) {
    if (*link.speed_gts >= *link.max_speed_gts && *link.width >= *link.max_width) continue;
    const bool bridge = link.address != own.address;
    return failed(describe_link(*link.speed_gts, *link.width) + (bridge ? " at bridge " + link.address : ""),
                  describe_link(*link.max_speed_gts, *link.max_width),
                  fmt::format("Reseat the {} and power-cycle the node. `lspci -vvs {}` shows the link.",
                              bridge ? "riser or switch board" : "card", link.address));
  }
  const double port_gbps = fastest_port_gbps(device);
  for (const PciLink& link : links) {
    const bool below_card = *link.speed_gts * *link.width < *own.max_speed_gts * *own.max_width;
    const Reading<double> gbps = pci_link_gbps(link);
    if (!below_card || !gbps || *gbps >= port_gbps) continue;
    return warned(
        fmt::format("{} at {} carries {:.0f} Gb/s", describe_link(*link.speed_gts, *link.width), link.address,
                    *gbps),
        fmt::format("the port's {} Gb/s", port_gbps),
        "Move the card to a slot that gives " + describe_link(*own.max_speed_gts, *own.max_width) + ".");
  }
  return passed(describe_link(*own.speed_gts, *own.width), kFullLink);
}

bool are_like_devices(const Device& a, const Device& b) {
  return a.driver.optional() == b.driver.optional() && a.model.optional() == b.model.optional() &&
         a.board_id.optional() == b.board_id.optional();
}

Outcome firmware_against_like(const Scope& scope, const Device& device) {
  std::map<std::string, unsigned> counts;
  for (const Device& other : scope.snapshot.devices) {
    if (other.firmware && are_like_devices(device, other)) ++counts[*other.firmware];
  }
  // The most common, and of those the newest.
  const auto usual = std::ranges::max_element(counts, [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second < b.second : natural_less(a.first, b.first);
  });
  if (usual->first == *device.firmware) return passed(*device.firmware, "that of like devices");
  return warned(*device.firmware, usual->first + ", as like devices have",
                "Flash the same firmware on all of them, and reset the adapter.");
}

void report_firmware(const Scope& scope, const Device& device, Report& report) {
  const auto* adapter =
      scope.settings.inventory ? scope.settings.inventory->find_adapter(device.name) : nullptr;
  const std::string wanted = adapter != nullptr ? adapter->firmware : "";
  if (wanted.empty()) {
    if (device.firmware.failed())
      report.add(device, undecided(device.firmware.error(), "that of like devices"));
    if (device.firmware && !device.firmware->empty())
      report.add(device, firmware_against_like(scope, device));
  } else if (!device.firmware) {
    report.add(device, undecided_but_required(device.firmware.error(), wanted));
  } else if (*device.firmware == wanted || glob_match(to_lower(wanted), to_lower(*device.firmware))) {
    report.add(device, passed(*device.firmware, wanted));
  } else {
    report.add(device, failed(*device.firmware, wanted,
                              "Flash that firmware and reset the adapter, or update the inventory."));
  }
}

}  // namespace

void pci_link(const Scope& scope, Report& report) {
  const Device* last = nullptr;
  for (const PortView* view : scope.active_with_npus()) {
    const Device& device = view->device;
    if (std::exchange(last, &device) == &device) continue;
    if (device.pci.failed()) report.add(device, undecided(device.pci.error(), kFullLink));
    if (device.pci && !device.is_virtual_function()) report.add(device, judge_pci(device));
  }
  report.if_empty("no active port is on a physical PCI function");
}

void firmware_match(const Scope& scope, Report& report) {
  for (const DeviceView* view : scope.devices) report_firmware(scope, view->device, report);
  for (const DeviceView& npu : scope.npus) report_firmware(scope, npu.device, report);
  report.if_empty("no device gives a firmware version");
}

}  // namespace verbena::checks
