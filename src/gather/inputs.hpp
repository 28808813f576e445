#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace verbena::fleet {

// A file, or an agent.
struct Input {
  std::string label;  // the path, or the agent as it was named
  std::string url;    // of an agent, up to "/api"

  bool is_agent() const { return !url.empty(); }
};

// What a host name alone stands for.
struct AgentDefaults {
  bool tls = false;
  unsigned port = 0;
};

Input agent_input(const std::string& host, const AgentDefaults& defaults);

// Each line that is no comment starts with a host or a hostlist.
bool looks_like_host_file(std::string_view bytes);

// Opens folders and hostlists, and drops repeats. It contacts nothing.
Result<std::vector<Input>> list_inputs(const std::vector<std::string>& words, const AgentDefaults& defaults);

}  // namespace verbena::fleet
