#pragma once

#include <functional>
#include <optional>
#include <string>

#include "explain/node_record.hpp"

namespace verbena::run {

// The node, just after the command.
struct Scene {
  explain::StateRecord state;
  bool has_gpus = false;
  // Whether the kernel routes from that GID, through its netdev, to that address.
  std::function<bool(const Gid& source, const std::string& peer)> has_route;

  const explain::PortRecord* find_port(const std::string& device, std::optional<unsigned> number) const;
  // Only where that is certain: both are routable addresses of one family.
  bool lacks_route(const Gid& source, const std::string& peer) const;
};

// Of this node, whose kernel it asks.
Scene live_scene(explain::StateRecord state);

}  // namespace verbena::run
