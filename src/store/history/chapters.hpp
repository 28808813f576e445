#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/history_settings.hpp"
#include "store/history/sqlite.hpp"

// A chapter is the rows that were written in one stretch of time, about an hour. Records age by the chapter,
// on a clock of the history's own that runs only while an agent records. The wall clock has no say, since one
// wrong reading of it would empty the file.
namespace verbena::history {

// The ids above `after`, up to `last`.
struct RowRange {
  std::int64_t after = 0;
  std::int64_t last = 0;

  std::string condition() const;
};

struct Chapter {
  std::int64_t id = 0;
  std::int64_t ended_ms = 0;  // on the history's clock
  RowRange events;
  RowRange periods;
  std::int64_t thinned = 0;  // how many times
};

// Makes the table, with chapters for the rows that there are. Their age starts now.
Result<> create_chapters(Database& database);
// An empty one to follow all that the file holds. It is not saved yet.
Result<Chapter> next_chapter(Database& database);
Result<> save_chapter(Database& database, const Chapter& chapter);
// The first that `clauses`, which follow WHERE, select.
Result<std::optional<Chapter>> find_chapter(Database& database, const std::string& clauses);

// `open` has become long or large enough to end.
bool is_complete(const Chapter& open, std::int64_t begun_ms, const Settings& settings);
// Drops the chapters that ended `max_age` before `open`, with their rows.
Result<> drop_aged_chapters(Database& database, const Chapter& open, Duration max_age);

}  // namespace verbena::history
