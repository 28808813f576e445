#include "base/time.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <ctime>

namespace verbena {

int poll_timeout_ms(MonoTime deadline) {
  const MonoTime now = mono_now();
  if (deadline <= now) return 0;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now);
  return static_cast<int>(std::min<std::int64_t>(left.count(), INT_MAX));
}

std::string format_time(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

}  // namespace verbena
