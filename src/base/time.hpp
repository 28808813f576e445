#pragma once

#include <chrono>
#include <string>

namespace verbena {

using Duration = std::chrono::nanoseconds;
// CLOCK_MONOTONIC: comparable between processes, within one boot.
using MonoTime = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

inline MonoTime mono_now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

// Milliseconds until `deadline` for poll(2): rounded up, and 0 once it has passed.
int poll_timeout_ms(MonoTime deadline);

// RFC 3339 in UTC, to the second: 2026-01-31T03:12:00Z.
std::string format_time(WallTime time);

}  // namespace verbena
