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
  const auto format = database.and_then(read_format);
  if (!format) return fail(format.error().within(path));
  return Reader(path, std::move(*database), *format);
}

Result<> Reader::events(WallTime since, WallTime until, const std::function<void(Event)>& visit) {
  if (format_ == 0) return {};
  return named(select_events(
      database_, format_,
      fmt::format("time_ms BETWEEN {} AND {} ORDER BY time_ms, rowid", to_unix_ms(since), to_unix_ms(until)),
      visit));
}

Result<> Reader::periods(WallTime since, WallTime until, const std::function<void(Period)>& visit) {
  if (format_ == 0) return {};
  return named(select_periods(
      database_, format_,
      fmt::format("time_ms > {0} AND time_ms <= {2} AND time_ms - length_ms <= {1} ORDER BY time_ms, rowid",
                  to_unix_ms(since), to_unix_ms(until), to_unix_ms(until + 2 * kMaxPeriod)),
      visit));
}

Result<> Reader::named(const Result<>& result) const {
  return result.map_error([this](const Error& error) { return error.within(path_); });
}

}  // namespace verbena::history
