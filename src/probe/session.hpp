#pragma once

#include "probe/server.hpp"
#include "probe/service.hpp"

namespace verbena::probe {

// Answers one client's calls until it closes the connection or one fails. `folder` is -1 for probes only.
// options.log is set.
void serve_client(Connection& connection, const ServerOptions& options, int folder);

}  // namespace verbena::probe
