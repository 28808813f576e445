#include "store/history/sqlite.hpp"

#include <sqlite3.h>

#include <cerrno>
#include <cmath>
#include <system_error>

namespace verbena::history {
namespace {

// Long enough for the other side's largest read or write.
constexpr int kBusyTimeoutMs = 10'000;

Failure sqlite_failure(sqlite3* database) {
  std::string message = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database)) {
    // The statements are fixed, so a plain error means that the tables are not as they were made.
    case SQLITE_ERROR:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return fail(Cause::malformed, "damaged: " + message);
    case SQLITE_FULL: return fail(Error{Cause::failed, message, ENOSPC});
    case SQLITE_BUSY: return fail(Cause::timed_out, message);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      if (const int reason = sqlite3_system_errno(database); reason != 0) {
        message += " (" + std::generic_category().message(reason) + ")";
      }
      [[fallthrough]];
    default: return fail(Cause::failed, message);
  }
}

}  // namespace

Statement::Statement(sqlite3_stmt* handle) : handle_(handle, sqlite3_finalize) {}

Statement& Statement::bind(std::int64_t value) {
  sqlite3_bind_int64(handle_.get(), ++parameter_, value);
  return *this;
}

Statement& Statement::bind(double value) {
  sqlite3_bind_double(handle_.get(), ++parameter_, value);
  return *this;
}

Statement& Statement::bind(std::string_view text) {
  // A null pointer would bind NULL.
  sqlite3_bind_text64(handle_.get(), ++parameter_, text.empty() ? "" : text.data(), text.size(),
                      SQLITE_TRANSIENT, SQLITE_UTF8);
  return *this;
}

Statement& Statement::bind_null() {
  sqlite3_bind_null(handle_.get(), ++parameter_);
  return *this;
}

Result<bool> Statement::step() {
  column_ = 0;
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) return sqlite_failure(sqlite3_db_handle(handle_.get()));
  return status == SQLITE_ROW;
}

Result<> Statement::run() {
  Result<bool> more = true;
  while (more && *more) more = step();
  sqlite3_reset(handle_.get());
  parameter_ = 0;
  return more.map([](bool) {});
}

std::optional<std::int64_t> Statement::integer() {
  const int column = column_++;
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(handle_.get(), column);
}

std::optional<double> Statement::real() {
  const int column = column_++;
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  const double value = sqlite3_column_double(handle_.get(), column);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<std::string_view> Statement::text() {
  const int column = column_++;
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(bytes, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column)));
}

Database::Database(sqlite3* handle) : handle_(handle, sqlite3_close_v2) {}

Result<Database> Database::open(const std::string& path) {
  // A reader opens for writing too, since only then can it roll back what a killed agent left half written.
  // The "./" keeps a name such as ":memory:" or "file:x" a plain path.
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2((path.starts_with('/') ? path : "./" + path).c_str(), &handle,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database(handle);
  if (status != SQLITE_OK) return sqlite_failure(handle);
  sqlite3_busy_timeout(handle, kBusyTimeoutMs);
  // The file may be a copy from elsewhere: it gets to run no view or trigger.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  // Rows are appended or scanned once, so a larger cache would only add to the agent's memory.
  VERBENA_TRY(database.execute("PRAGMA cache_size = -128"));
  return database;
}

Result<> Database::execute(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK) return {};
  return sqlite_failure(handle_.get());
}

Result<Statement> Database::prepare(const std::string& sql) {
  sqlite3_stmt* handle = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &handle, nullptr) != SQLITE_OK) {
    return sqlite_failure(handle_.get());
  }
  return Statement(handle);
}

Result<std::int64_t> Database::integer(const std::string& sql) {
  VERBENA_ASSIGN(Statement statement, prepare(sql));
  VERBENA_ASSIGN(const bool has_row, statement.step());
  return has_row ? statement.integer().value_or(0) : 0;
}

}  // namespace verbena::history
