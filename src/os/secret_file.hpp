#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace verbena {

// read_input_file for a key or a token. It refuses, with the chmod that mends it, a file that other users may
// read or write. Root may share one with a group for reading, as systemd's credentials are shared. What a
// container's runtime mounted is taken with any mode, since only that container sees it.
Result<std::string> read_secret_file(const std::string& path, std::uint64_t max_bytes);

}  // namespace verbena
