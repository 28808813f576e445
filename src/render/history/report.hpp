#pragma once

#include <string>

#include "history/report.hpp"
#include "render/table.hpp"

namespace verbena::history {

// Text shows local time; JSON and CSV have UTC.
std::string render_text(const Report& report, const Style& style);
std::string render_json(const Report& report);
// The periods if the query has a step, else the timeline.
std::string render_csv(const Report& report);

// The member "increases" of an open object.
JsonWriter& write_increases(JsonWriter& json, const std::optional<Increases>& increases);
std::string local_time(WallTime time, const char* format = "%Y-%m-%d %H:%M:%S");
// "port down", "symbol_errors rose"
std::string event_title(const Event& event);
Tone event_tone(const Event& event);
// The members of an open object.
void write_event_members(JsonWriter& json, const Event& event);
// "-" where the figure is unknown.
Cell figure_cell(Figure figure, const std::optional<double>& value);

}  // namespace verbena::history
