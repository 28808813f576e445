#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace verbena::fleet {

inline constexpr std::size_t kMaxNodes = 100'000;
inline constexpr std::size_t kMaxHostlistBytes = 8 * kMiB;  // of all names together

// Slurm's notation: "gpu[001-004,007],login1", "rack[1-2]n[1-8]". Brackets that hold a colon are an IPv6
// address, and stay.
Result<std::vector<std::string>> expand_hostlist(std::string_view text);

// The reverse, in natural order: "gpu[001-004,007],login1".
std::string compress_hostlist(std::vector<std::string> names);

}  // namespace verbena::fleet
