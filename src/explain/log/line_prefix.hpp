#pragma once

#include <optional>
#include <string_view>

#include "explain/log/job_log.hpp"

namespace verbena::explain {

// What launchers and libraries put before a message.
struct LinePrefix {
  Speaker speaker;
  std::optional<LineTime> time;
  std::string_view message;  // the rest of the line
};

// The line has no colours.
LinePrefix parse_prefix(std::string_view line);

}  // namespace verbena::explain
