#pragma once

#include <string>

#include "model/inventory.hpp"
#include "model/snapshot.hpp"

namespace verbena::checks {

// The inventory of a node's active ports.
Inventory survey(const Snapshot& snapshot);
// Without the devices that the caller was not granted.
Inventory survey_granted(const Snapshot& snapshot);
// Without what belongs to one host: its name, MACs, GUIDs and addresses.
Inventory made_portable(Inventory inventory);
// False if the inventory names another host.
bool describes_host(const Inventory& inventory, const Host& host);

// The driver's family; empty if that is unknown.
std::string family_of(const Device& device);

}  // namespace verbena::checks
