#pragma once

#include "os/socket.hpp"
#include "transfer/protocol/records.hpp"
#include "transfer/verbs/rails.hpp"

// Which ports of two hosts are joined to rails.
namespace verbena::transfer {

// The rails that the options allow at this end.
RailFilter filter_of(const Options& options);
// The ends that the options allow, with the spare ones marked.
Attempt<FoundEnds> own_ends(const Options& options);
// Keeps the active ones, and no more than a PROPOSE may hold. It fails if none is left.
Attempt<> keep_usable(std::vector<RailEnd>& ends);

struct Pairing {
  std::size_t client = 0;  // indices into the two lists
  std::size_t server = 0;
  bool is_guess =
      false;  // neither their addresses, their fabric nor their names say that they belong together
};

struct TcpEnds {
  std::string client;  // IP addresses
  std::string server;
};

// Each port is in one pair at most, and the pairs are in the client's order. With `any_spare`, a spare port
// need not have the TCP connection's address to be the last resort.
std::vector<Pairing> pair_ends(const std::vector<RailEnd>& client, const std::vector<RailEnd>& server,
                               const TcpEnds& tcp, bool any_spare);
// The client's first in which the two may talk, without its membership bit.
std::optional<std::uint16_t> shared_partition(const RailEnd& client, const RailEnd& server);

}  // namespace verbena::transfer
