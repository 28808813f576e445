#pragma once

#include <optional>
#include <string_view>

#include "base/time.hpp"

namespace verbena::explain {

// A time as a log wrote it.
struct LineTime {
  WallTime value;  // read as UTC if it has no zone, and in the year 2000 if it has no year
  bool has_zone = false;
  bool has_year = true;
};

// Takes a time from the start of `text`: ISO 8601 and its common variations, glog's "E0131 03:12:05.2",
// syslog's "Jan 31 03:12:05", or seconds since 1970 with a fraction.
std::optional<LineTime> take_time(std::string_view& text);

// The same day and time of day, in the last year that does not put it after `latest`.
WallTime with_year(WallTime yearless, WallTime latest);

}  // namespace verbena::explain
