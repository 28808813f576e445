#pragma once

#include "cli/command.hpp"
#include "probe/client.hpp"

// The options that serve, send and probe share.
namespace verbena {

std::vector<Option> connection_option_list();
// Those, with the server's address and rail.
std::vector<Option> target_option_list();

Result<transfer::Options> connection_options(const Arguments& arguments, transfer::Transport otherwise);
Result<Duration> connection_timeout(const Arguments& arguments);
Result<probe::Target> read_target(const Arguments& arguments, transfer::Transport otherwise);

}  // namespace verbena
