#pragma once

#include "probe/server.hpp"
#include "probe/service.hpp"

namespace verbena::probe {

namespace files {
class Store;
}

// Answers one client's calls until it closes the connection or one fails. `store` is null for probes only.
// options.log is set.
void serve_client(Connection& connection, const ServerOptions& options, files::Store* store);

}  // namespace verbena::probe
