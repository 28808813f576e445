#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

constexpr const char* kFullLink = "the full speed and width";

Error why_no_link(const PciLink& link) {
  for (const auto* speed : {&link.speed_gts, &link.max_speed_gts}) {
    if (speed->failed()) return speed->error();
  }
  return (link.width.failed() ? link.width : link.max_width).error();
}

std::string describe_link(double speed_gts, unsigned width) {
  return fmt::format("{} GT/s x{}", speed_gts, width);
}

// What the card's rails send through this function. A Socket Direct card has two ways in.
double rails_gbps(const NodeState& node, const DeviceView& device, bool whole_card) {
  double sum = 0;
  for (const PortView* view : node.active) {
    if (view->device.is_virtual_function() ||
        (whole_card ? view->owner.card != device.card : &view->owner != &device))
      continue;
    const auto ways = std::ranges::count_if(node.active, [view](const PortView* other) {
      return other->link == view->link && !other->device.is_virtual_function();
    });
    const double gbps = (whole_card ? view->full_gbps : view->port.rate_gbps).optional().value_or(0) /
                        static_cast<double>(ways);
    sum = whole_card ? sum + gbps : std::max(sum, gbps);
  }
  return sum;
}

Outcome judge_links(const NodeState& node, const DeviceView& view) {
  const PciLink& own = view.device.pci->link;
  const std::vector<PciLink>& links = view.pci.links;
  if (links.empty()) return unread(why_no_link(own), "the link", kFullLink);
  const auto gbps_of = [](const PciLink& link) { return pci_gbps(*link.speed_gts, *link.width); };
  for (const PciLink& link : links) {
    if (*link.speed_gts >= *link.max_speed_gts && *link.width >= *link.max_width) continue;
    const bool bridge = link.address != own.address;
    const double needed = rails_gbps(node, view, true);
    const auto verdict = needed == 0 || gbps_of(link) < needed ? failed
                         : view.pci.knows_slot                 ? warned
                                                               : advised;
    Outcome outcome =
        verdict(describe_link(*link.speed_gts, *link.width) + (bridge ? " at bridge " + link.address : ""),
                describe_link(*link.max_speed_gts, *link.max_width),
                fmt::format("Reseat the {} and power-cycle the node. `lspci -vvs {}` shows the link.",
                            bridge ? "riser or switch board" : "card", link.address));
    outcome.summary = fmt::format("its PCIe link trained at {}, not {}", outcome.observed, outcome.expected);
    return outcome;
  }
  for (const PciLink& link : std::span(links).first(view.is_needed() ? view.pci.links_to_gpu : 0)) {
    if (gbps_of(link) >= most_pci_gbps(own)) continue;
    const double needed = rails_gbps(node, view, false);
    if (gbps_of(link) >= needed) continue;
    return advised(
        fmt::format("{} at {} carries {:.0f} Gb/s", describe_link(*link.speed_gts, *link.width), link.address,
                    gbps_of(link)),
        fmt::format("the port's {} Gb/s", needed),
        "Move the card to a slot that gives " + describe_link(*own.max_speed_gts, *own.max_width) + ".");
  }
  return passed(describe_link(*own.speed_gts, *own.width), kFullLink);
}

void judge_pci_link(const NodeState& node, Findings& findings) {
  for (const DeviceView& view : node.devices) {
    const Device& device = view.device;
    if (!view.is_watched() || device.is_virtual_function() || (!device.pci && !device.pci.failed())) continue;
    findings.add(view, !device.pci              ? undecided(device.pci.error(), kFullLink)
                       : view.has_active_port() ? judge_links(node, view)
                                                : inconclusive(skipped("it has no active port")));
  }
}

}  // namespace

Fault pci_link() {
  return {.id = "pci.link",
          .alarm = "pcie_degraded",
          .title = "PCIe links trained fully",
          .symptom = "Half the bandwidth",
          .rule =
              "A device fails when a link between it and the CPU runs below what both of its ends can do, "
              "and so carries less than the card's ports. If it still carries all that they can, it warns. A "
              "lesser slot that cannot carry the port's rate gives advice; beside a GPU, only the links on "
              "the way to that GPU count for this.",
          .if_nothing = "no active port is on a physical PCI function",
          .judge = judge_pci_link};
}

}  // namespace verbena::faults
