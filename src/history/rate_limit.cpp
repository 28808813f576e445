#include "history/rate_limit.hpp"

#include <algorithm>
#include <utility>

namespace verbena::history {

double RateLimit::apply(double bytes_per_second, Duration interval, std::optional<double> capacity_gbps) {
  constexpr double kLongestLagSeconds = 1.1;
  const double carried = std::exchange(carried_bytes_, 0);
  if (!capacity_gbps || capacity_gbps == disproved_gbps_) return bytes_per_second;
  const double most = *capacity_gbps * 1e9 / 8;
  const double seconds = to_seconds(interval);
  const double excess = (bytes_per_second - most) * seconds + carried;
  if (excess > most * kLongestLagSeconds) {
    disproved_gbps_ = capacity_gbps;
    return bytes_per_second;
  }
  carried_bytes_ = std::max(excess, 0.0);
  return std::min(bytes_per_second + carried / seconds, most);
}

}  // namespace verbena::history
