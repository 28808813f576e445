#pragma once

#include <string>
#include <vector>

#include "run/observation.hpp"

namespace verbena::run {

// Runs a command to its end. Call it once, on the main thread and before any other starts, and then leave by
// end_as. It fails only if the command could not start, with the errno of that.
Result<Observation> observe(const std::vector<std::string>& words, const explain::LogFile& output,
                            bool may_trace);

}  // namespace verbena::run
