#pragma once

#include <string_view>

#include "base/document.hpp"

namespace verbena {

inline constexpr DocumentLimits kTomlLimits{.bytes = kMiB, .depth = 32, .values = 150'000};

// Takes a BOM, UTF-16 and any newlines. An error names the line and the cause.
Result<Document> parse_toml(std::string_view bytes);

}  // namespace verbena
