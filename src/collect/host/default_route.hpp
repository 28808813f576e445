#pragma once

#include <string>
#include <vector>

#include "os/root.hpp"

namespace verbena {

// The netdev of the preferred default route, IPv4's or else IPv6's, with all the netdevs below it.
Result<std::vector<std::string>> read_default_route_netdevs(const Root& root);

}  // namespace verbena
