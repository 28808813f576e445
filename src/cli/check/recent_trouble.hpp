#pragma once

#include <string>

#include "faults/checks.hpp"

namespace verbena {

// What the agent that keeps `state_dir` recorded in the `span` before `until`.
Result<RecentTrouble> read_recent_trouble(const std::string& state_dir, WallTime until, Duration span);

}  // namespace verbena
