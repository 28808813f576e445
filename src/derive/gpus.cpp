#include "derive/gpus.hpp"

#include <algorithm>

namespace verbena {

std::optional<PciDistance> GpuView::distance_to(const DeviceView& device) const {
  if (device.pci.function == nullptr) return std::nullopt;
  return distance_between(function, *device.pci.function);
}

std::vector<GpuView> gpus_of(const NodeState& node) {
  std::vector<const BusFunction*> functions;
  for (const BusFunction& function : node.bus) {
    if (function.kind == BusKind::gpu) functions.push_back(&function);
  }
  // Sysfs is listed in natural order, which misplaces hexadecimal digits.
  std::ranges::sort(functions, {},
                    [](const BusFunction* one) { return std::string_view(one->link.address); });
  std::vector<GpuView> gpus;
  for (const BusFunction* function : functions) {
    const auto npu = std::ranges::find_if(node.snapshot.devices, [function](const Device& device) {
      return !device.in_kernel && device.pci && device.pci->link.address == function->link.address;
    });
    gpus.push_back(
        {*function, npu != node.snapshot.devices.end() ? npu->name : "GPU" + std::to_string(gpus.size())});
  }
  return gpus;
}

std::vector<const DeviceView*> pci_adapters(const NodeState& node) {
  std::vector<const DeviceView*> adapters;
  for (const DeviceView& view : node.devices) {
    if (view.device.in_kernel && view.pci.function != nullptr && view.parent == nullptr)
      adapters.push_back(&view);
  }
  return adapters;
}

std::vector<const DeviceView*> nearest_to(const GpuView& gpu, std::vector<const DeviceView*> devices) {
  PciDistance least = PciDistance::sys;
  for (const DeviceView* device : devices) least = std::min(least, gpu.distance_to(*device).value_or(least));
  std::erase_if(devices, [&](const DeviceView* device) { return gpu.distance_to(*device) != least; });
  return devices;
}

}  // namespace verbena
