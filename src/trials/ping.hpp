#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"
#include "model/trials.hpp"
#include "os/socket.hpp"

namespace verbena::probe {

// The round trip of an ICMP echo, from `source` or by the host's own route. It takes a ping socket, else a
// raw one, else the ping program. Denied and unsupported mean that nothing could be sent.
Result<Duration> ping(const SocketAddress& target, const std::optional<Rail::Address>& source,
                      Duration timeout);

// Pings each of the rail's addresses from itself. Those that this network namespace lacks are never sent to.
Result<Duration> ping_self(const Rail& rail, Duration timeout);

}  // namespace verbena::probe
