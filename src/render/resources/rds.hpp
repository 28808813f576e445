#pragma once

#include <string>

#include "derive/resources/rds_report.hpp"
#include "render/table.hpp"

namespace verbena {

// `verbose` shows the counters that are 0 too, and each waiting message in place of their sums.
std::string render_rds(const RdsReport& report, bool verbose, const Style& style);
std::string rds_json(const RdsReport& report);

}  // namespace verbena
