#pragma once

#include <string>

#include "fleet/report.hpp"
#include "render/table.hpp"

namespace verbena::fleet {

std::string render_text(const Report& report, const Style& style);
std::string render_json(const Report& report);
// One page that loads nothing and runs no script.
std::string render_html(const Report& report);

}  // namespace verbena::fleet
