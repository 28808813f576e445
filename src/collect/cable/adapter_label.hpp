#pragma once

#include "collect/devices/discovery.hpp"
#include "model/cable.hpp"

namespace verbena {

// Vital product data come slowly and never change, so they are taken from `before` if it has them.
AdapterLabel read_adapter_label(const Root& root, const DeviceLocation& location, const AdapterLabel* before);

}  // namespace verbena
