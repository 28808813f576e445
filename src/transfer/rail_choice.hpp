#pragma once

#include "os/socket.hpp"
#include "transfer/protocol/records.hpp"
#include "transfer/verbs/rails.hpp"

namespace verbena::transfer {

// The rails that the options allow at this end.
RailFilter filter_of(const Options& options);

// The rail that the client asks from, with its wishes for the server's.
Attempt<Proposal> propose_rail(const Options& options, const SocketAddress& tcp_local,
                               const SocketAddress& tcp_peer);

// Which of the server's rails may answer a proposal that reached it at `tcp_address`.
RailFilter server_rail_filter(const Options& options, const Proposal& proposal,
                              const SocketAddress& tcp_address);

// `rails` is not empty. An active one comes first; then one that can reach `towards`, and the TCP address's.
Rail best_client_rail(const std::vector<Rail>& rails, const SocketAddress& tcp_local,
                      const SocketAddress& towards);
// The client's own rail on the same host; else one in its subnet; else, for routed fabrics, its namesake.
Rail best_server_rail(const std::vector<Rail>& rails, const Rail& client, const SocketAddress& tcp_address);

}  // namespace verbena::transfer
