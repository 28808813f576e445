#pragma once

#include <string>

#include "faults/judge.hpp"

namespace verbena {

// What the agent that keeps `state_dir` recorded in the `span` before `until`.
Result<RecordedTrouble> read_recorded_trouble(const std::string& state_dir, WallTime until, Duration span);

}  // namespace verbena
