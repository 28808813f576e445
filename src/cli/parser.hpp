#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace verbena {

// Parses the words that follow a command's name.
Result<Arguments> parse_arguments(const Command& command, const std::vector<std::string>& words);

}  // namespace verbena
