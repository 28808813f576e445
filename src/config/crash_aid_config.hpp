#pragma once

#include <string>

#include "base/document.hpp"

namespace verbena {

// What the agent keeps in its state folder for after a crash.
struct CrashAidConfig {
  bool enabled = true;
  Duration interval = std::chrono::minutes(1);  // between snapshots
  unsigned boots = 3;                           // how many to keep, this one included

  bool operator==(const CrashAidConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_crash_aid_config(const Node& table, const std::string& folder, CrashAidConfig& config);

}  // namespace verbena
