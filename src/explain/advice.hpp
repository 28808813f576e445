#pragma once

#include <string>

#include "explain/incident.hpp"

// What to do about a cause. Each command is safe to paste, whatever names the logs and the nodes gave.
namespace verbena::explain {

std::string usual_remedy(const Candidate& candidate);
// What would settle a verdict that is not shown.
std::string next_step(const Incident& incident, const Candidate& verdict);

}  // namespace verbena::explain
