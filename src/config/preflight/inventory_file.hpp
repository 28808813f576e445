#pragma once

#include <string>
#include <string_view>

#include "base/document.hpp"
#include "model/inventory.hpp"

namespace verbena {

inline constexpr DocumentLimits kInventoryLimits{.bytes = kMiB, .depth = 16, .values = 100'000};

// Every failure is invalid input that names the line and the cause.
Result<Inventory> parse_inventory(std::string_view bytes);
// Errors start with the path.
Result<Inventory> load_inventory(const std::string& path);
// JSON that parse_inventory reads back. Every leaf but "format" is a string, as the labs' scripts expect.
std::string encode_inventory(const Inventory& inventory);

}  // namespace verbena
