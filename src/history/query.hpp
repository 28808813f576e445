#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "model/snapshot.hpp"

namespace verbena::history {

struct Query {
  WallTime since;
  WallTime until;
  std::optional<std::string> job;  // only the time in which it held resources
  DeviceFilter filter;
  std::optional<Duration> step;  // asks for the periods too, joined to this length; 0 leaves them as stored
  std::size_t max_rows = 1'000'000;
};

// A range as the user wrote it.
struct RangeText {
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> at;
};

// "90m" ago, "now", the latest "03:12" or "03:12:40", "2026-01-31", "2026-01-31 03:12", RFC 3339, or
// "@SECONDS" since 1970. A time that names no zone is local.
Result<WallTime> parse_time(std::string_view text, WallTime now);

// The last hour unless told otherwise; `at` means five minutes to either side. Errors name the field after
// `prefix`.
Result<Query> parse_range(const RangeText& range, WallTime now, std::string_view prefix);

}  // namespace verbena::history
