#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/trials.hpp"

namespace verbena::probe {

struct RailRoute {
  Rail::Address source;
  std::size_t target = 0;  // an index into the targets
};

// The first of `targets` that is in a subnet of the rail; else the first that the kernel routes through it.
std::optional<RailRoute> find_route(const Rail& rail, const std::vector<std::string>& targets,
                                    Duration timeout);

}  // namespace verbena::probe
