#pragma once

#include <string_view>

#include "base/document.hpp"
#include "history/report.hpp"

namespace verbena::fleet {

inline constexpr std::string_view kHistoryKind = "verbena-history";

// An answer of /api/history, or a saved `verbena history --json`. Its query has only the range and the job.
Result<history::Report> decode_history_answer(const Node& document);

}  // namespace verbena::fleet
