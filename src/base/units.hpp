#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/time.hpp"

namespace verbena {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = kKiB * 1024;
inline constexpr std::uint64_t kGiB = kMiB * 1024;

// "250ms", "1.5s", "2m", "1h30m", "7d", or "0". At most ten years.
Result<Duration> parse_duration(std::string_view text);
// "8", "64KiB", "8MiB", "1.5GiB". K, M, G and T alone are binary; kB, MB, GB and TB are decimal.
Result<std::uint64_t> parse_size(std::string_view text);

std::string format_duration(Duration duration);        // 250ms, 5s, 2m30s
std::string format_bytes(std::uint64_t bytes);         // 24 KiB, 1.5 GiB
std::string format_bit_rate(double bytes_per_second);  // 12.5 Gb/s
std::string format_count(double count);                // 0.5, 950, 12.3k, 4.1M

}  // namespace verbena
