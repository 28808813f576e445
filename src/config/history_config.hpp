#pragma once

#include <string>

#include "base/document.hpp"

namespace verbena {

struct HistoryConfig {
  bool operator==(const HistoryConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_history_config(const Node& table, const std::string& folder, HistoryConfig& config);

}  // namespace verbena
