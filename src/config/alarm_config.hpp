#pragma once

#include "alarms/settings.hpp"
#include "base/document.hpp"

namespace verbena {

// [alarms], with a table for each rule below it.
Result<> read_alarm_config(const Node& table, AlarmSettings& settings);

}  // namespace verbena
