#pragma once

#include <functional>

#include "probe/files/store.hpp"
#include "probe/server.hpp"

namespace verbena::probe::files {

// Answers a client's greeting, and stores what it sends. An entry that is refused is no failure here.
Result<> receive(Connection& connection, const Greeting& greeting, Store& store, const ServerOptions& options,
                 const std::function<void(std::string_view)>& log);

}  // namespace verbena::probe::files
