#include "derive/inventory.hpp"
#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

// Gathers the differences between one port and its entry.
class Differences {
 public:
  // Empty `wanted` is not asked for, and what the source does not offer cannot be compared.
  void compare(const char* what, const Reading<std::string>& actual, const std::string& wanted,
               CheckStatus status, const char* remedy) {
    if (wanted.empty() || actual.is(wanted)) return;
    if (actual.failed()) unread_ = actual.error();
    if (actual) add(status, fmt::format("{} {}", what, *actual), fmt::format("{} {}", what, wanted), remedy);
  }

  void add(CheckStatus status, std::string observed, std::string expected, const std::string& remedy) {
    failed_ = failed_ || status == CheckStatus::fail;
    observed_.push_back(std::move(observed));
    expected_.push_back(std::move(expected));
    if (std::ranges::count(remedies_, remedy) == 0) remedies_.push_back(remedy);
  }

  void cannot_read(const Error& reason) { unread_ = reason; }

  Outcome outcome() const {
    if (unread_ && !failed_) return undecided(*unread_, "the inventory's entry", true);
    if (observed_.empty()) return passed("as in the inventory", "the inventory's entry");
    return (failed_ ? failed : advised)(join(observed_, "; "), join(expected_, "; "), join(remedies_, " "));
  }

 private:
  bool failed_ = false;
  std::optional<Error> unread_;
  std::vector<std::string> observed_;
  std::vector<std::string> expected_;
  std::vector<std::string> remedies_;
};

void compare_network(const PortView& view, const InventoryNetwork& network, bool own_host,
                     Differences& differences) {
  const Port& port = view.port;
  if (port.netdev.failed()) return differences.cannot_read(port.netdev.error());
  std::vector<const Netdev*> netdevs = netdevs_of(port);
  if (netdevs.empty()) return;
  if (!network.netdev.empty())
    std::erase_if(netdevs, [&](const Netdev* n) { return n->name != network.netdev; });
  if (netdevs.empty()) {
    return differences.add(CheckStatus::fail, "no netdev " + network.netdev, "netdev " + network.netdev,
                           "Create or rename the netdev in the host's network configuration.");
  }
  if (!own_host || network.address.empty()) return;
  for (const Netdev* netdev : netdevs) {
    if (netdev->addresses.failed()) differences.cannot_read(netdev->addresses.error());
    if (!netdev->addresses ||
        std::ranges::count(*netdev->addresses, network.address, &IpAddress::address) > 0)
      return;
  }
  differences.add(
      CheckStatus::fail, "no address " + network.address, "address " + network.address,
      view.device.in_kernel
          ? fmt::format("Run `ip address add {}/PREFIX dev {}`.", network.address, netdevs.front()->name)
          : fmt::format("Run `hccn_tool -i {} -ip -s address {} netmask NETMASK`.", chip_id(view.device),
                        network.address));
}

Outcome judge_entry(const PortView& view, bool own_host) {
  constexpr const char* kReplaced = "If the adapter was replaced or moved, write the inventory again.";
  const Device& device = view.device;
  const InventoryAdapter& adapter = *view.owner.expected;
  const InventoryPort& entry = *view.expected;
  Differences differences;
  differences.compare("driver",
                      device.driver.map([](const std::string& name) { return driver_family(name); }),
                      adapter.driver.empty() ? "" : driver_family(adapter.driver), CheckStatus::fail,
                      "Check that the name belongs to the same adapter as on the good node.");
  const auto name_of = [](FabricKind kind) { return std::string(to_string(kind)); };
  differences.compare("transport", view.kind.map(name_of), entry.transport ? name_of(*entry.transport) : "",
                      CheckStatus::fail, "Set the port's link type in the adapter's firmware configuration.");
  differences.compare("PCI slot", device.pci.map([](const PciFunction& pci) { return pci.link.address; }),
                      adapter.pci_slot, CheckStatus::warn, kReplaced);
  if (own_host) {
    differences.compare("MAC", mac_of(view.port), entry.mac, CheckStatus::warn, kReplaced);
    differences.compare("GUID", view.port.guid, entry.guid, CheckStatus::warn, kReplaced);
  }
  for (const InventoryNetwork& network : entry.networks)
    compare_network(view, network, own_host, differences);
  return differences.outcome();
}

void judge_inventory_match(const NodeState& node, Findings& findings) {
  if (!node.options.inventory) return;
  const bool own_host = describes_host(*node.options.inventory, node.snapshot.host);
  for (const PortView& view : node.ports) {
    if (view.expected != nullptr) findings.add(view, judge_entry(view, own_host));
  }
}

}  // namespace

Fault inventory_match() {
  return {.id = "inventory.match",
          .alarm = "inventory_differs",
          .needs_link = false,
          .title = "Ports are as the inventory describes them",
          .symptom = "A job on the wrong network",
          .rule =
              "A port fails for another driver or transport, or a missing netdev or address. Another PCI "
              "slot, MAC or GUID gives advice. MACs, GUIDs and addresses are not compared when "
              "`full_hostname` names another host.",
          .if_nothing = "no inventory lists a port of this node",
          .judge = judge_inventory_match};
}

}  // namespace verbena::faults
