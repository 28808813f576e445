#include "store/history/redating.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace verbena::history {
namespace {

// A clock that is before 2025 was never set.
constexpr std::int64_t kEarliestMs = 1'735'689'600'000;
// A clock that has been believed for longer than this is likelier to be right than the one that contradicts
// it.
constexpr std::int64_t kLongestLeadMs = 3'600'000;
constexpr std::int64_t kToleranceMs = 2000;

struct Times {
  std::optional<std::int64_t> earliest;
  std::optional<std::int64_t> latest;
};

Result<Times> times_of(Database& database, const std::string& events, const std::string& periods) {
  VERBENA_ASSIGN(
      Statement row,
      database.prepare(fmt::format(
          "SELECT min(time_ms), max(time_ms) FROM (SELECT * FROM (SELECT time_ms FROM events WHERE {}) "
          "UNION ALL SELECT * FROM (SELECT time_ms FROM periods WHERE {})) WHERE time_ms BETWEEN 0 AND 1e15",
          events, periods)));
  VERBENA_TRY(row.step());
  return Times{row.integer(), row.integer()};
}

}  // namespace

Result<bool> redate(Database& database, const Chapter& first, Duration step) {
  const std::string events = fmt::format("rowid > {}", first.events.after);
  const std::string periods = fmt::format("rowid > {}", first.periods.after);
  const auto last_before = [](const RowRange& rows) {
    return fmt::format("rowid <= {} ORDER BY rowid DESC LIMIT 1", rows.after);
  };
  VERBENA_ASSIGN(const Times own, times_of(database, events, periods));
  VERBENA_ASSIGN(const Times before,
                 times_of(database, last_before(first.events), last_before(first.periods)));
  if (!own.earliest || !own.latest) return false;
  const std::int64_t step_ms = std::chrono::round<std::chrono::milliseconds>(step).count();
  const std::int64_t floor_ms = std::max(before.latest.value_or(0), kEarliestMs) - kToleranceMs;
  const bool was_behind = step_ms > 0 && *own.earliest < floor_ms;
  const bool was_ahead = step_ms < 0 && before.latest && *own.latest - *own.earliest <= kLongestLeadMs;
  if (!(was_behind || was_ahead) || *own.earliest + step_ms < floor_ms) return false;
  VERBENA_TRY(
      database.execute(fmt::format("BEGIN IMMEDIATE; UPDATE events SET time_ms = time_ms + {0} WHERE {1};"
                                   "UPDATE periods SET time_ms = time_ms + {0} WHERE {2}; COMMIT",
                                   step_ms, events, periods)));
  return true;
}

}  // namespace verbena::history
