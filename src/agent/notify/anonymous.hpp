#pragma once

#include <string>
#include <string_view>

#include "model/alarm.hpp"

namespace verbena {

// The alarm without the names of processes, jobs and cgroups, for a receiver that is reached in the clear.
// Where `detail` names one, a digest under `salt` stands in, so that an alarm's events still pair up.
Alarm anonymous(Alarm alarm, std::string_view salt);
std::string random_salt();

}  // namespace verbena
