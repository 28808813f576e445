#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/enum_names.hpp"
#include "base/time.hpp"

namespace verbena {

enum class KernelEventKind : std::uint8_t {
  cable_unplugged,
  module_error,
  overheat,
  pcie_power,
  firmware_error,
  firmware_fatal,
  firmware_recovered,
  pcie_corrected,
  pcie_nonfatal,
  pcie_fatal,
  iommu_fault,
};

inline std::string_view to_string(KernelEventKind kind) {
  return EnumNames<KernelEventKind, 11>{{"cable_unplugged", "module_error", "overheat", "pcie_power",
                                         "firmware_error", "firmware_fatal", "firmware_recovered",
                                         "pcie_corrected", "pcie_nonfatal", "pcie_fatal", "iommu_fault"}}
      .name(kind);
}

// A line of the kernel's log that tells of trouble with a device.
struct KernelEvent {
  Duration since_boot{};
  // The device as the line names it: a PCI address, with or without its domain, or a name.
  std::string subject;
  KernelEventKind kind = KernelEventKind::module_error;
  std::string message;
};

}  // namespace verbena
