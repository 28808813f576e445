#pragma once

#include <string>
#include <vector>

#include "base/json_writer.hpp"
#include "derive/resources/accounting.hpp"
#include "derive/resources/activity.hpp"
#include "render/table.hpp"

namespace verbena {

// "sending 12.3k p/s", "idle", or "?".
Cell activity_cell(const Movement& movement);
// The member "activity" of an open object.
void write_movement(JsonWriter& json, const Movement& movement);

// The sections of `res` for queue pairs in trouble, bound counters and jobs that send over TCP.
std::string render_activity(const Activity& activity, const OwnerFilter& filter, const Style& style);
// The members "troubled_queue_pairs" and "tcp_jobs".
void write_activity(JsonWriter& json, const Activity* activity, const OwnerFilter& filter);
// The same in a few lines, for `top`.
std::vector<Problem> activity_problems(const Activity& activity);

}  // namespace verbena
