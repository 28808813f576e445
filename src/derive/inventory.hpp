#pragma once

#include "derive/node_state.hpp"

namespace verbena {

// The inventory of a host that has just these ports.
Inventory inventory_of(const Host& host, const std::vector<const PortView*>& ports);
// Without what belongs to one host: its name, MACs, GUIDs and addresses.
Inventory made_portable(Inventory inventory);
// False if the inventory names another host.
bool describes_host(const Inventory& inventory, const Host& host);

}  // namespace verbena
