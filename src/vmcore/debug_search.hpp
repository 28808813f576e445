#pragma once

#include <string>
#include <vector>

#include "vmcore/build.hpp"
#include "vmcore/debug_file.hpp"

namespace verbena::vmcore {

// A path that does not exist is invalid input.
Result<> check_debug_paths(const std::vector<std::string>& paths);

// The debug data of exactly that build, with its DWARF loaded. It is looked for in `paths`, which are files
// and folders, and then where packages install it. The error says what was turned down, and what to fetch.
Result<DebugFile> find_debug_data(const Build& build, const std::vector<std::string>& paths);

}  // namespace verbena::vmcore
