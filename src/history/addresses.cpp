#include "history/addresses.hpp"

#include <set>

namespace verbena::history {

std::vector<PortAddresses> port_addresses(const Snapshot& snapshot) {
  std::vector<PortAddresses> ports;
  for (const Device& device : snapshot.devices) {
    for (const Port& port : device.ports) {
      std::set<std::string> known;
      if (port.gids) {
        for (const Gid& gid : *port.gids) known.insert(gid.address());
      }
      if (port.netdev && port.netdev->addresses) {
        for (const IpAddress& address : *port.netdev->addresses) known.insert(address.address);
      }
      const auto lid = port.lid.is(0U) ? std::nullopt : port.lid.optional();
      if (lid || !known.empty())
        ports.push_back({device.name, port.number, {known.begin(), known.end()}, lid});
    }
  }
  return ports;
}

}  // namespace verbena::history
