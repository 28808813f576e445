#pragma once

#include <string>
#include <vector>

#include "explain/node_record.hpp"
#include "faults/judge.hpp"
#include "gather/fetch.hpp"
#include "gather/inputs.hpp"

namespace verbena::fleet {

// One for each input, in their order: an agent's state, a saved snapshot's, or a saved history.
std::vector<Result<explain::NodeRecord>> fetch_records(const std::vector<Input>& inputs,
                                                       const FetchOptions& options,
                                                       const Thresholds& thresholds, std::size_t parallel);

}  // namespace verbena::fleet
