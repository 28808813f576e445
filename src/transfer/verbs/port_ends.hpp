#pragma once

#include <infiniband/verbs.h>

#include "os/socket.hpp"
#include "transfer/protocol/records.hpp"
#include "transfer/verbs/limits.hpp"

// What a port of InfiniBand or RoCE can be reached by.
namespace verbena::transfer {

inline unsigned mtu_in_bytes(ibv_mtu mtu) { return mtu == 0 ? 0 : 128U << mtu; }

Attempt<ibv_port_attr> query_port(ibv_context* context, unsigned port);
// Without an address or a GID.
Rail describe_port(ibv_context* context, unsigned port, const ibv_port_attr& attributes);
// The entries that are in use.
std::vector<ibv_gid_entry> gids_of(ibv_context* context, unsigned port, const ibv_port_attr& attributes);
// The whole table, with 0 where an entry is not in use.
std::vector<std::uint16_t> pkeys_of(ibv_context* context, unsigned port, const ibv_port_attr& attributes);
Wire wire_of(const ibv_gid_entry& entry, const ibv_port_attr& attributes);

// One for each of the port's addresses among `interfaces`, or else one without an address. None for an active
// RoCE port whose netdev is in another network namespace.
std::vector<RailEnd> ends_of_port(ibv_context* context, unsigned port, const ibv_port_attr& attributes,
                                  const std::vector<InterfaceAddress>& interfaces);

}  // namespace verbena::transfer
