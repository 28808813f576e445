#pragma once

#include <optional>
#include <vector>

#include "explain/inquiry.hpp"

// When a job failed, from times that may lack a zone or a year, or be missing.
namespace verbena::explain {

// PyTorch's watchdog waits for 10 minutes, and some frameworks set 30.
inline constexpr Duration kLongestHang = std::chrono::minutes(35);

struct EventTime {
  std::optional<WallTime> time;    // that its line gives
  std::optional<WallTime> latest;  // that, or the next time in its file, or the file's own
};

// One for each of the log's events.
std::vector<EventTime> event_times(const JobLog& log);

enum class Nearness : std::uint8_t { far, around, close };

struct FailureTime {
  Span span;              // in which the job met its trouble
  bool is_exact = false;  // the first failure's own line gives it
  bool is_from_file = false;
  std::optional<WallTime> job_start;  // nothing that ended before this bears on it
  Span surroundings;                  // in which trouble is worth telling

  // Of something that lasted from `since` until `until`.
  Nearness nearness(WallTime since, WallTime until) const;
  // A state read at this time can speak for the time of the failure.
  bool is_recent(WallTime read) const;
};

// None where nothing says when the job ran.
std::optional<FailureTime> failure_time(const Inquiry& inquiry, const std::vector<EventTime>& times);

}  // namespace verbena::explain
