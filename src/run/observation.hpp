#pragma once

#include <string>
#include <vector>

#include "explain/inquiry.hpp"
#include "run/command/ending.hpp"
#include "run/kernel/failed_call.hpp"
#include "run/watch/sightings.hpp"

namespace verbena::run {

// All that was seen of one command.
struct Observation {
  std::string host;
  explain::Span span;
  Ending ending;
  explain::JobLog log;
  Sightings sightings;
  Result<std::vector<FailedCall>> failed_calls;  // or why the kernel could not be watched
  Result<> output;                               // fails if some was lost

  bool failed() const { return ending.status != 0; }
};

}  // namespace verbena::run
