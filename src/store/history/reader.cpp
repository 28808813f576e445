#include "store/history/reader.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "store/history/tables.hpp"

namespace verbena::history {

Result<Reader> Reader::open(const std::string& path) {
  struct stat about{};
  if (::access(path.c_str(), R_OK) != 0 || ::stat(path.c_str(), &about) != 0) {
    return errno == ENOENT ? fail(Cause::gone, path + ": no such file") : fail_errno(path);
  }
  if (!S_ISREG(about.st_mode)) return fail(Cause::failed, path + ": not a regular file");
  auto database = Database::open(path);
  const auto filled = database.and_then(has_tables);
  if (!filled) return fail(filled.error().within(path));
  return Reader(path, std::move(*database), *filled);
}

Result<> Reader::events(WallTime since, WallTime until, const std::function<void(Event)>& visit) {
  return scan(fmt::format("SELECT {} FROM events WHERE time_ms BETWEEN {} AND {} ORDER BY time_ms, rowid",
                          event_columns(), to_unix_ms(since), to_unix_ms(until)),
              [&visit](Statement& row) { visit(read_event(row)); });
}

Result<> Reader::periods(WallTime since, WallTime until, const std::function<void(Period)>& visit) {
  return scan(
      fmt::format("SELECT {0} FROM periods WHERE time_ms > {1} AND time_ms <= {3} "
                  "AND time_ms - length_ms <= {2} ORDER BY time_ms, rowid",
                  period_columns(), to_unix_ms(since), to_unix_ms(until), to_unix_ms(until + 2 * kMaxPeriod)),
      [&visit](Statement& row) { visit(read_period(row)); });
}

Result<> Reader::scan(const std::string& sql, const std::function<void(Statement&)>& visit) {
  if (!filled_) return {};
  auto rows = database_.prepare(sql);
  if (!rows) return fail(rows.error().within(path_));
  for (;;) {
    const auto more = rows->step();
    if (!more) return fail(more.error().within(path_));
    if (!*more) return {};
    visit(*rows);
  }
}

}  // namespace verbena::history
