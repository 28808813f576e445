#include "history/query.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <ctime>

#include "base/text.hpp"
#include "base/units.hpp"

namespace verbena::history {
namespace {

constexpr std::time_t kLatestSeconds = 4'102'444'800;  // 2100
constexpr Duration kAround = std::chrono::minutes(5);

// Reads `format` at the cursor, and changes nothing unless all of it is there.
bool take_format(const char*& cursor, const char* format, std::tm& parts) {
  std::tm read = parts;
  const char* rest = strptime(cursor, format, &read);
  if (rest == nullptr) return false;
  parts = read;
  cursor = rest;
  return true;
}

bool take_clock(const char*& cursor, std::tm& parts) {
  if (!take_format(cursor, "%H:%M", parts)) return false;
  if (take_format(cursor, ":%S", parts) && *cursor == '.')
    cursor += 1 + std::strspn(cursor + 1, "0123456789");
  return true;
}

bool is_real_date(const std::tm& parts) {
  return (std::chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday).ok();
}

std::time_t to_epoch(std::tm parts, std::optional<long> offset_seconds) {
  parts.tm_isdst = -1;
  return offset_seconds ? timegm(&parts) - *offset_seconds : std::mktime(&parts);
}

// Gives today's date, in the zone, to a time of day; or yesterday's if that time is yet to come.
std::time_t latest_occurrence(const std::tm& clock, std::optional<long> offset_seconds, std::time_t now) {
  const std::time_t shifted = now + offset_seconds.value_or(0);
  std::tm parts{};
  offset_seconds ? gmtime_r(&shifted, &parts) : localtime_r(&now, &parts);
  parts.tm_hour = clock.tm_hour;
  parts.tm_min = clock.tm_min;
  parts.tm_sec = clock.tm_sec;
  if (to_epoch(parts, offset_seconds) > now) --parts.tm_mday;
  return to_epoch(parts, offset_seconds);
}

std::optional<std::time_t> parse_calendar(const std::string& text, std::time_t now) {
  const char* cursor = text.c_str();
  std::tm parts{};
  const bool dated = take_format(cursor, "%Y-%m-%d", parts);
  const bool separated = dated && *cursor == 'T';
  if (separated) ++cursor;
  if (!take_clock(cursor, parts) && (!dated || separated)) return std::nullopt;
  std::optional<long> offset_seconds;
  if (std::tm zone{}; take_format(cursor, " %z", zone) || take_format(cursor, " UTC", zone)) {
    offset_seconds = zone.tm_gmtoff;
  }
  if (cursor != text.c_str() + text.size() || (dated && !is_real_date(parts))) return std::nullopt;
  return dated ? to_epoch(parts, offset_seconds) : latest_occurrence(parts, offset_seconds, now);
}

}  // namespace

Result<WallTime> parse_time(std::string_view text, WallTime now) {
  text = trim(text);
  if (to_lower(text) == "now") return now;
  if (const auto ago = parse_duration(text)) return now - *ago;
  const std::optional<std::time_t> seconds =
      text.starts_with('@') ? parse_int(text.substr(1))
                            : parse_calendar(std::string(text), std::chrono::system_clock::to_time_t(now));
  if (!seconds) {
    return invalid(quoted_text(text) + " is not a time; write 90m (ago), 03:12, '2026-01-31 03:12' or " +
                   "2026-01-31T03:12:00Z");
  }
  if (*seconds < 0 || *seconds > kLatestSeconds)
    return invalid(quoted_text(text) + " is not in 1970 to 2099");
  return std::chrono::system_clock::from_time_t(*seconds);
}

Result<Query> parse_range(const RangeText& range, WallTime now, std::string_view prefix) {
  const auto read = [&](std::string_view name, const std::optional<std::string>& text, WallTime otherwise) {
    return (text ? parse_time(*text, now) : otherwise).map_error([&](const Error& error) {
      return error.within(fmt::format("{}{}", prefix, name));
    });
  };
  if (range.at) {
    if (range.since || range.until)
      return invalid(fmt::format("give {0}at, or {0}since and {0}until", prefix));
    VERBENA_ASSIGN(const WallTime moment, read("at", range.at, now));
    return Query{.since = moment - kAround, .until = moment + kAround};
  }
  VERBENA_ASSIGN(WallTime until, read("until", range.until, now));
  VERBENA_ASSIGN(const WallTime since, read("since", range.since, until - std::chrono::hours(1)));
  // At 07:00, a range from 06:00 to 08:00 ends today.
  if (since > until && range.until && range.until->find(':') != std::string::npos) {
    const Result<WallTime> coming = parse_time(*range.until, since + std::chrono::hours(12));
    if (coming && *coming > since) until = *coming;
  }
  if (since > until) {
    return invalid(fmt::format("{0}since ({1}) is later than {0}until ({2})", prefix, format_time(since),
                               format_time(until)));
  }
  return Query{.since = since, .until = until};
}

}  // namespace verbena::history
