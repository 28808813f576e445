#pragma once

// A file system without O_TMPFILE needs a name for a file that is on its way, and a server that is killed
// leaves that part behind.

#include <stop_token>
#include <string>
#include <string_view>

namespace verbena::probe {

inline constexpr std::string_view kPartPrefix = ".verbena-part-";

std::string fresh_part_name();
// Marks the part as in use, for as long as it is open.
void hold_part(int file);
// Removes the abandoned parts in a folder, now and every ten minutes, until it is told to stop.
void sweep_parts(const std::stop_token& stop, int folder, const std::string& path);

}  // namespace verbena::probe
