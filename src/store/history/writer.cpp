#include "store/history/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "os/fd.hpp"
#include "store/history/tables.hpp"

namespace verbena::history {
namespace {

// A disk that keeps damaging files must not be filled with them.
constexpr int kMaxDamagedFiles = 9;

Result<> examine(Database& database) {
  VERBENA_ASSIGN(Statement check, database.prepare("PRAGMA quick_check(1)"));
  VERBENA_TRY(check.step());
  if (check.text() == "ok") return {};
  return fail(Cause::malformed, "damaged: it fails SQLite's check");
}

template <class Record>
Result<> insert_all(Database& database, std::string_view table, const std::string& columns,
                    const std::vector<Record>& records, void (*bind)(Statement&, const Record&)) {
  if (records.empty()) return {};
  std::string marks = "?";
  for (auto more = std::ranges::count(columns, ','); more > 0; --more) marks += ", ?";
  VERBENA_ASSIGN(Statement insert,
                 database.prepare(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, columns, marks)));
  for (const Record& record : records) {
    bind(insert, record);
    VERBENA_TRY(insert.run());
  }
  return {};
}

// Rows leave only from the old end, so their ids count them without a scan.
Result<std::int64_t> count_rows(Database& database, std::string_view table) {
  return database.integer(
      fmt::format("SELECT (SELECT max(rowid) FROM {0}) - (SELECT min(rowid) FROM {0}) + 1", table));
}

// Takes from the longer table, so that alarms outlast periods and a flood of alarms cannot push all periods
// out. False when nothing is left.
Result<bool> drop_oldest(Database& database) {
  VERBENA_ASSIGN(const auto events, count_rows(database, "events"));
  VERBENA_ASSIGN(const auto periods, count_rows(database, "periods"));
  const std::int64_t rows = std::clamp<std::int64_t>(std::max(events, periods) / 50, 1, 2000);
  VERBENA_TRY(database.execute(fmt::format("DELETE FROM {0} WHERE rowid < (SELECT min(rowid) FROM {0}) + {1}",
                                           events > periods ? "events" : "periods", rows)));
  return events + periods > 0;
}

Result<> fit_size(Database& database, std::uint64_t max_bytes) {
  VERBENA_ASSIGN(const auto page_bytes, database.integer("PRAGMA page_size"));
  const auto max_pages = static_cast<std::int64_t>(max_bytes) / page_bytes;
  for (bool has_rows = true; has_rows;) {
    VERBENA_ASSIGN(const auto pages, database.integer("PRAGMA page_count"));
    if (pages <= max_pages) break;
    VERBENA_ASSIGN(const auto free_pages, database.integer("PRAGMA freelist_count"));
    if (pages - free_pages <= max_pages) {
      return database.execute(fmt::format("PRAGMA incremental_vacuum({})", pages - max_pages));
    }
    VERBENA_ASSIGN(has_rows, drop_oldest(database));
  }
  return {};
}

}  // namespace

std::string history_path(const std::string& state_folder) { return state_folder + "/history.db"; }

void Writer::suspect_damage() {
  database_.reset();
  examined_ = false;
}

Result<> Writer::write(const Batch& batch, const Settings& settings, WallTime now) {
  Result<> written = try_write(batch, settings, now);
  if (!written && written.error().cause == Cause::malformed) {
    database_.reset();
    written = set_aside(written.error(), now).and_then([&] { return try_write(batch, settings, now); });
  }
  if (written) return {};
  database_.reset();  // which rolls back
  return fail(written.error().within(path_));
}

Result<> Writer::open() {
  // The file names jobs, so only its owner may read it. O_EXCL, since closing any descriptor of an existing
  // file would drop the locks that this process's readers hold on it.
  if (!Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) && errno != EEXIST) {
    return fail_errno("cannot be made");
  }
  VERBENA_ASSIGN(Database database, Database::open(path_));
  VERBENA_ASSIGN(const bool ready, has_tables(database));
  if (!ready) VERBENA_TRY(create_tables(database));
  if (!examined_) VERBENA_TRY(examine(database));
  examined_ = true;
  database_ = std::move(database);
  return {};
}

Result<> Writer::try_write(const Batch& batch, const Settings& settings, WallTime now) {
  if (!database_) VERBENA_TRY(open());
  VERBENA_TRY(database_->execute(fmt::format(
      "BEGIN IMMEDIATE; DELETE FROM events WHERE time_ms < {0}; DELETE FROM periods WHERE time_ms < {0}",
      to_unix_ms(now - settings.max_age))));
  VERBENA_TRY(insert_all(*database_, "events", event_columns(), batch.events, bind_event));
  VERBENA_TRY(insert_all(*database_, "periods", period_columns(), batch.periods, bind_period));
  VERBENA_TRY(fit_size(*database_, settings.max_bytes));
  return database_->execute("COMMIT");
}

Result<> Writer::set_aside(const Error& damage, WallTime now) {
  for (int number = 1; number <= kMaxDamagedFiles; ++number) {
    const std::string kept = fmt::format("{}.damaged-{}", path_, number);
    if (::access(kept.c_str(), F_OK) == 0) continue;
    if (std::rename(path_.c_str(), kept.c_str()) != 0)
      return fail_errno(damage.message + "; cannot rename it");
    // A journal belongs to its file: left behind, it would be played into the new one.
    static_cast<void>(std::rename((path_ + "-journal").c_str(), (kept + "-journal").c_str()));
    notices_.push_back(fmt::format("{}: {}; kept as {}, and a new history begins at {}", path_,
                                   damage.message, kept, format_time(now)));
    return {};
  }
  return fail(Cause::failed, fmt::format("{}; {} damaged files are kept beside it already: remove some",
                                         damage.message, kMaxDamagedFiles));
}

}  // namespace verbena::history
