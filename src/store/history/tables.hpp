#pragma once

#include <cstdint>
#include <string>

#include "model/history.hpp"
#include "store/history/sqlite.hpp"

// The history's tables, and how records map to their rows.
namespace verbena::history {

inline constexpr int kStoreFormat = 1;

// False for an empty database. Another program's is malformed, and a newer format unsupported.
Result<bool> has_tables(Database& database);
Result<> create_tables(Database& database);

std::int64_t to_unix_ms(WallTime time);

// Each table's columns, in the order that bind_* and read_* take them.
std::string event_columns();
void bind_event(Statement& insert, const Event& event);
Event read_event(Statement& row);

std::string period_columns();
void bind_period(Statement& insert, const Period& period);
Period read_period(Statement& row);

}  // namespace verbena::history
