#pragma once

// RDS's structures in a dump, read as the running kernel reports them.

#include "model/rds.hpp"
#include "vmcore/object.hpp"

namespace verbena::vmcore {

// Tells of the connection's first path.
Result<RdsConnection> read_rds_connection(const Object& connection);
// Of an rds_ib_connection that is up.
Result<RdsIbPath> read_rds_ib_path(const Object& transport, const RdsConnection& connection);
Result<RdsSocket> read_rds_socket(const Object& socket);
// Of an rds_incoming, which is also the start of a message that is sent. The addresses are raw.
Result<RdsMessage> read_rds_message(const Object& incoming, RdsQueue queue, const Object& local,
                                    const Object& remote);

}  // namespace verbena::vmcore
