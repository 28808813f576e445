#pragma once

#include "cli/command.hpp"
#include "config/config.hpp"

namespace verbena {

// The file that --config names, or the defaults. No other option is applied.
inline Result<Config> read_config(const Arguments& arguments) {
  const auto path = arguments.text("--config");
  return path ? load_config(*path) : Config{};
}

}  // namespace verbena
