#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/inquiry.hpp"
#include "run/causes/scene.hpp"
#include "run/observation.hpp"

// Turns what only `run` sees into candidates for the verdict.
namespace verbena::run {

// False for a run that went well, after which the node need not be read.
bool calls_for_inquiry(const Observation& seen);
// The limits of the process that they bind most, among those that opened a device if any was seen to.
std::optional<CallerProcess> tightest_limits(const Sightings& sightings);

std::vector<explain::Candidate> causes_in_kernel(const Observation& seen, const Scene& scene);
// Of connections that the output says could not be made. This needs no privilege.
std::vector<explain::Candidate> missing_routes(const Observation& seen, const Scene& scene);
// `refusals` are the other candidates, one of which may be the reason.
std::optional<explain::Candidate> fall_back_to_tcp(const Observation& seen, const Scene& scene,
                                                   const std::vector<explain::Candidate>& refusals);

// All of those, the first in rank first.
std::vector<explain::Candidate> causes_seen(const Observation& seen, const Scene& scene);

}  // namespace verbena::run
