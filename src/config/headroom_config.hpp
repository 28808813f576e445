#pragma once

#include <string>

#include "base/document.hpp"

namespace verbena {

struct HeadroomConfig {
  bool operator==(const HeadroomConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_headroom_config(const Node& table, const std::string& folder, HeadroomConfig& config);

}  // namespace verbena
