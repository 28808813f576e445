#include "collect/devices/device_slot.hpp"

#include <algorithm>

#include "collect/devices/device_keys.hpp"

namespace verbena {

Result<> DeviceSlot::visit(const std::function<Result<>()>& work) {
  if (!door) return work();
  bool entered = false;
  Result<> outcome = door->handle.run([&] {
    entered = true;
    return work();
  });
  if (entered) return outcome;
  shut_out = true;
  reader.mark_gone();
  return outcome;
}

Lanes::Job PlacedSlot::job(const std::string& source, Duration timeout,
                           std::function<Result<>()> work) const {
  const std::string& name = slot->reader.location().name;
  return {.lane = source + ":" + name,
          .source = source,
          .device = name,
          .timeout = timeout,
          .work = [in = slot, work = std::move(work)] { return in->visit(work); },
          .parent = parent.empty() ? "" : source + ":" + parent};
}

std::vector<PlacedSlot> place_slots(const DeviceSlots& slots) {
  std::map<std::string, const DeviceLocation*> owners;  // by PCI address
  for (const auto& [name, slot] : slots) {
    const DeviceLocation& at = slot->reader.location();
    if (at.pci_address.empty() || !at.subfunction.empty()) continue;
    const DeviceLocation*& owner = owners[at.pci_address];
    if (owner == nullptr || outranks(at, *owner)) owner = &at;
  }
  std::vector<PlacedSlot> placed;
  for (const auto& [name, slot] : slots) {
    const DeviceLocation& at = slot->reader.location();
    std::string parent = at.physical_function.value_or(at.pci_address);
    if (const auto owner = owners.find(parent); owner != owners.end())
      parent = owner->second == &at ? "" : owner->second->name;
    placed.push_back({slot, std::move(parent)});
  }
  std::ranges::stable_partition(placed, [](const PlacedSlot& each) { return each.parent.empty(); });
  return placed;
}

}  // namespace verbena
