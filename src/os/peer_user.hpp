#pragma once

#include <sys/types.h>

#include "base/error.hpp"

namespace verbena {

// The user who made the other end of a TCP connection. It fails unless that end is in this network namespace
// and still open.
Result<uid_t> peer_user(int socket);

}  // namespace verbena
