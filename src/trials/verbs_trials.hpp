#pragma once

#include <string>

#include "base/error.hpp"
#include "model/trials.hpp"

// Each can hang for ever on a sick device, whatever its timeout: call them from a lane.
namespace verbena::probe {

// Opens the device, and makes a PD, CQ, QP and MR. An error names the call and keeps its errno.
Result<> try_verbs_objects(const std::string& device);

// Writes from the port to itself and compares the bytes: once, or for `duration`. Apart from iWARP, it needs
// neither rdma_cm nor an IP address, which InfiniBand ports often lack.
Result<Moved> try_loopback(const Rail& rail, Duration duration, Duration timeout);

}  // namespace verbena::probe
