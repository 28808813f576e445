#pragma once

#include <chrono>
#include <string>

#include "model/history.hpp"

namespace verbena::history {

using namespace std::chrono_literals;

// 2026-01-31T03:12:00Z
inline constexpr WallTime kNight{1'769'829'120s};

inline Period period_at(Duration after, double transmit, Jobs jobs = {}, std::string device = "mlx5_0") {
  Period period{.end = kNight + after,
                .length = 10s,
                .device = std::move(device),
                .state = PortState::active,
                .rate_gbps = 400,
                .jobs = std::move(jobs)};
  period.levels[Figure::transmit] = Level{transmit, 2 * transmit};
  return period;
}

inline Event alarm_at(Duration after, Jobs jobs = {}) {
  return {kNight + after, "alarm", "mlx5_0", 1, "link_down", "firing", "the link is down", std::move(jobs)};
}

inline Jobs jobs(std::vector<std::string> names) { return names; }

}  // namespace verbena::history
