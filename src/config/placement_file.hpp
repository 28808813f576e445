#pragma once

#include <string>
#include <string_view>

#include "headroom/machine.hpp"

namespace verbena {

inline constexpr int kPlacementFormat = 1;
inline constexpr DocumentLimits kPlacementLimits{.bytes = 16 * kMiB, .depth = 8, .values = 500'000};
inline constexpr std::size_t kMostNumaNodes = 1024;  // the kernel's largest MAX_NUMNODES
inline constexpr std::size_t kMostWorkloads = 50'000;

// The machine that a placement file describes, checked. `defaults` stands for the keys that it leaves out.
// Every error is invalid input.
Result<Machine> parse_placement_file(std::string_view bytes, const CpuPolicy& defaults = {});

// parse_placement_file gives the same machine back.
std::string format_placement_file(const Machine& machine);

}  // namespace verbena
