#pragma once

#include "transfer/protocol/proof.hpp"
#include "transfer/tcp/setup_stream.hpp"

// The part of set-up after the key is proved: the ends agree on their rails, and start them.
namespace verbena::transfer {

Result<Connection> negotiate_as_client(SetupStream stream, const Challenge& challenge, const Options& options,
                                       Deadline deadline);
Result<Connection> negotiate_as_server(SetupStream stream, const Challenge& challenge, const Options& options,
                                       Deadline deadline);

Result<> check_options(const Options& options);

}  // namespace verbena::transfer
