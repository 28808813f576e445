#include "store/history/chapters.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "store/history/job_ids.hpp"

namespace verbena::history {
namespace {

constexpr std::int64_t kChaptersInAnAge = 7L * 24;
// A chapter is thinned in memory.
constexpr std::int64_t kMostRows = 16'384;
// No history gets this far, so sums of stored numbers cannot overflow.
constexpr std::int64_t kLargestNumber = std::int64_t{1} << 48U;
constexpr std::int64_t kLargestId = std::int64_t{1} << 36U;
constexpr std::string_view kColumns =
    "id, ended_ms, after_event, last_event, after_period, last_period, thinned";

std::int64_t to_ms(Duration time) { return std::chrono::ceil<std::chrono::milliseconds>(time).count(); }

Result<RowRange> all_rows(Database& database, std::string_view table) {
  VERBENA_ASSIGN(const auto first, database.integer(fmt::format("SELECT min(rowid) FROM {}", table)));
  VERBENA_ASSIGN(const auto last, database.integer(fmt::format("SELECT max(rowid) FROM {}", table)));
  if (first < 0 || last > kLargestNumber)
    return fail(Cause::malformed, "damaged: a row's id is out of range");
  return RowRange{std::max<std::int64_t>(first - 1, 0), last};
}

RowRange share_of(const RowRange& rows, std::int64_t index, std::int64_t shares) {
  const std::int64_t count = rows.last - rows.after;
  return {rows.after + count * index / shares, rows.after + count * (index + 1) / shares};
}

}  // namespace

std::string RowRange::condition() const { return fmt::format("rowid > {} AND rowid <= {}", after, last); }

Result<> create_chapters(Database& database) {
  constexpr std::int64_t kMostChapters = 4096;
  VERBENA_TRY(
      database.execute("CREATE TABLE chapters (id INTEGER PRIMARY KEY, ended_ms INTEGER, after_event "
                       "INTEGER, last_event INTEGER, "
                       "after_period INTEGER, last_period INTEGER, thinned INTEGER)"));
  VERBENA_ASSIGN(const RowRange events, all_rows(database, "events"));
  VERBENA_ASSIGN(const RowRange periods, all_rows(database, "periods"));
  const std::int64_t rows = events.last - events.after + periods.last - periods.after;
  const std::int64_t count = std::min((rows + kMostRows - 1) / kMostRows, kMostChapters);
  for (std::int64_t i = 0; i < count; ++i)
    VERBENA_TRY(save_chapter(database, {i + 1, 0, share_of(events, i, count), share_of(periods, i, count)}));
  return {};
}

Result<Chapter> next_chapter(Database& database) {
  VERBENA_ASSIGN(const auto found, find_chapter(database, "1 ORDER BY id DESC"));
  VERBENA_ASSIGN(const RowRange events, all_rows(database, "events"));
  VERBENA_ASSIGN(const RowRange periods, all_rows(database, "periods"));
  const Chapter last = found.value_or(Chapter());
  const std::int64_t event = std::max(events.last, last.events.last);
  const std::int64_t period = std::max(periods.last, last.periods.last);
  return Chapter{last.id + 1, last.ended_ms, {event, event}, {period, period}};
}

Result<> save_chapter(Database& database, const Chapter& chapter) {
  return database.execute(
      fmt::format("INSERT OR REPLACE INTO chapters ({}) VALUES ({}, {}, {}, {}, {}, {}, {})", kColumns,
                  chapter.id, chapter.ended_ms, chapter.events.after, chapter.events.last,
                  chapter.periods.after, chapter.periods.last, chapter.thinned));
}

Result<std::optional<Chapter>> find_chapter(Database& database, const std::string& clauses) {
  VERBENA_ASSIGN(Statement row, database.prepare(fmt::format("SELECT {} FROM chapters WHERE {} LIMIT 1",
                                                             kColumns, clauses)));
  VERBENA_ASSIGN(const bool found, row.step());
  if (!found) return std::nullopt;
  bool sound = true;
  const auto number = [&](std::int64_t largest = kLargestNumber) {
    const std::int64_t value = row.integer().value_or(-1);
    sound = sound && value >= 0 && value <= largest;
    return value;
  };
  const Chapter chapter{number(kLargestId), number(), {number(), number()}, {number(), number()}, number()};
  if (!sound) return fail(Cause::malformed, "damaged: a chapter's numbers are out of range");
  return chapter;
}

bool is_complete(const Chapter& open, std::int64_t begun_ms, const Settings& settings) {
  const std::int64_t rows = open.events.last - open.events.after + open.periods.last - open.periods.after;
  return open.ended_ms - begun_ms >= to_ms(settings.max_age / kChaptersInAnAge) ||
         rows >= std::min(static_cast<std::int64_t>(settings.max_bytes / kKiB), kMostRows);
}

Result<> drop_aged_chapters(Database& database, const Chapter& open, Duration max_age) {
  const std::int64_t limit_ms = open.ended_ms - to_ms(max_age);
  for (;;) {
    VERBENA_ASSIGN(const auto oldest, find_chapter(database, "1 ORDER BY id"));
    if (!oldest || oldest->id == open.id || oldest->ended_ms >= limit_ms) return {};
    VERBENA_TRY(database.execute(fmt::format(
        "DELETE FROM events WHERE rowid <= {}; DELETE FROM periods WHERE rowid <= {};"
        "DELETE FROM jobs WHERE id < {}; DELETE FROM chapters WHERE id = {}",
        oldest->events.last, oldest->periods.last, JobIds::first_of(oldest->id + 1), oldest->id)));
  }
}

}  // namespace verbena::history
