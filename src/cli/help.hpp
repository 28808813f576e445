#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace verbena {

// "verbena diff [OPTIONS] A B"
std::string usage_line(const Command& command);
std::string command_help(const Command& command);
std::string program_help(const std::vector<Command>& commands);

}  // namespace verbena
