#pragma once

#include "cli/command.hpp"
#include "config/config.hpp"

namespace verbena {

// The file that --config or else $VERBENA_CONFIG names, or the defaults. No other option is applied. For one
// thread at a time.
Result<Config> read_config(const Arguments& arguments);

}  // namespace verbena
