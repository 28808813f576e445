#pragma once

#include <string_view>

#include "base/json_writer.hpp"
#include "model/alarm.hpp"

namespace verbena {

// Adds an alarm's members to the open object, as /api/alarms and a webhook have them.
void write_alarm_fields(JsonWriter& json, const Alarm& alarm, std::string_view state = "firing");

}  // namespace verbena
