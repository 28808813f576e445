#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace verbena {

// "HOST:PORT" or "[IPV6]:PORT", from a host that may have a port of its own already.
inline std::string with_port(const std::string& host, unsigned port) {
  const auto colons = std::ranges::count(host, ':');
  if (colons > 1 && !host.starts_with('[')) return fmt::format("[{}]:{}", host, port);
  return colons == 0 || host.ends_with(']') ? fmt::format("{}:{}", host, port) : host;
}

}  // namespace verbena
