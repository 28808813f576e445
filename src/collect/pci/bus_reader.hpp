#pragma once

#include <string_view>
#include <vector>

#include "model/pci_bus.hpp"
#include "os/root.hpp"

namespace verbena {

inline const std::string kPciDevices = "/sys/bus/pci/devices/";

// The adapters and GPUs, without their vital product data. It asks no driver.
Result<std::vector<BusFunction>> read_pci_bus(const Root& root);

// The value of a read-only keyword, such as "SN", in a function's `vpd` file. Empty if it has none.
std::string_view vpd_field(std::string_view vpd, std::string_view keyword);

}  // namespace verbena
