#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/report.hpp"
#include "gather/fetch.hpp"
#include "gather/inputs.hpp"

namespace verbena::fleet {

struct GatherOptions {
  FetchOptions fetch;
  std::size_t parallel = 64;  // agents at a time
  DeviceFilter filter;
  Duration window{};                         // between two fetches of each agent; 0 for one
  std::optional<std::string> history_query;  // asks agents for /api/history?QUERY in place of a snapshot
  std::optional<std::string> job;
  double threshold = 0;
  Thresholds thresholds;  // of the faults
};

// Reads every input, each by what it turns out to be: a snapshot, a history or a pairwise test.
Report gather(const std::vector<Input>& inputs, const GatherOptions& options);

}  // namespace verbena::fleet
