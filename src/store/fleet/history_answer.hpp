#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/document.hpp"
#include "model/history.hpp"
#include "model/job.hpp"
#include "model/snapshot.hpp"

namespace verbena::fleet {

inline constexpr std::string_view kHistoryKind = "verbena-history";

// What `fleet` needs of /api/history, or of a saved `verbena history --json`.
struct HistoryAnswer {
  std::optional<std::string> host;
  std::vector<history::Period> ports;
  std::vector<Problem> problems;
  std::vector<std::string> off_fabric_ports;
  PodsByJob pods;
};

Result<HistoryAnswer> decode_history_answer(const Node& document);

}  // namespace verbena::fleet
