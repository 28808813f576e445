#pragma once

#include <cstdint>

#include "base/time.hpp"
#include "base/units.hpp"

namespace verbena::history {

inline constexpr Duration kMaxPeriod = std::chrono::hours(1);

// The [history] table.
struct Settings {
  bool enabled = true;
  Duration period = std::chrono::seconds(10);
  Duration max_age = std::chrono::hours(7 * 24);
  std::uint64_t max_bytes = 128 * kMiB;

  bool operator==(const Settings&) const = default;
};

}  // namespace verbena::history
