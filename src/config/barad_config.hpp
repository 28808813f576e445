#pragma once

#include <string>

#include "base/document.hpp"

namespace verbena {

struct BaradConfig {
  bool operator==(const BaradConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_barad_config(const Node& table, const std::string& folder, BaradConfig& config);

}  // namespace verbena
