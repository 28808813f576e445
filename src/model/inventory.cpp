#include "model/inventory.hpp"

#include <algorithm>

namespace verbena {

const InventoryPort* Inventory::find_port(std::string_view device, unsigned number) const {
  for (const InventoryAdapter& adapter : adapters) {
    for (const InventoryPort& port : adapter.ports) {
      if (port.device == device && port.number == number) return &port;
    }
  }
  return nullptr;
}

const InventoryAdapter* Inventory::find_adapter(std::string_view device) const {
  for (const InventoryAdapter& adapter : adapters) {
    if (std::ranges::find(adapter.ports, device, &InventoryPort::device) != adapter.ports.end()) {
      return &adapter;
    }
  }
  return nullptr;
}

}  // namespace verbena
