#pragma once

#include <string>

#include "base/document.hpp"

namespace verbena {

struct CrashAidConfig {
  bool operator==(const CrashAidConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_crash_aid_config(const Node& table, const std::string& folder, CrashAidConfig& config);

}  // namespace verbena
