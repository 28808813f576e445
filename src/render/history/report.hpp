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

// "-" where the figure is unknown.
Cell figure_cell(Figure figure, const std::optional<double>& value);

}  // namespace verbena::history
