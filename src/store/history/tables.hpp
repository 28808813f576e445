#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "model/history.hpp"
#include "store/history/job_ids.hpp"
#include "store/history/sqlite.hpp"

// The history's tables, and how records map to their rows.
namespace verbena::history {

inline constexpr int kStoreFormat = 3;

// 0 for an empty database. Another program's is malformed, and a newer format unsupported.
Result<int> read_format(Database& database);
// From an older format, or from none. No row is rewritten.
Result<> upgrade_tables(Database& database, int format);

std::int64_t to_unix_ms(WallTime time);

// Each gives its records the rows after `last_row`, and moves that on.
Result<> insert_events(Database& database, const std::vector<Event>& events, std::int64_t& last_row);
Result<> insert_periods(Database& database, const std::vector<Period>& periods, JobIds& ids,
                        std::int64_t& last_row);

// `clauses` follow WHERE. After an error, the rows before the damage have been visited.
Result<> select_events(Database& database, int format, const std::string& clauses,
                       const std::function<void(Event)>& visit);
Result<> select_periods(Database& database, int format, const std::string& clauses,
                        const std::function<void(Period)>& visit);

}  // namespace verbena::history
