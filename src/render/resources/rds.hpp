#pragma once

#include <string>

#include "derive/resources/rds_report.hpp"
#include "render/table.hpp"

namespace verbena {

// Counters that are 0 are shown only with `all_counters`.
std::string render_rds(const RdsReport& report, bool all_counters, const Style& style);
std::string rds_json(const RdsReport& report);

}  // namespace verbena
