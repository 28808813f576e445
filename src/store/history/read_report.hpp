#pragma once

#include <string>

#include "history/report.hpp"

namespace verbena::history {

// The answer of `verbena history` and of /api/history. Where the file is damaged partway, the report holds
// what came before, and names the damage as a problem with this subject.
inline constexpr std::string_view kFileProblem = "file";
Result<Report> read_report(const std::string& path, const Query& query);

}  // namespace verbena::history
