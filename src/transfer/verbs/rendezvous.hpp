#pragma once

#include "transfer/verbs/queue_pair.hpp"

// Connects two queue pairs through rdma_cm. Each end shows a token from the exchange over TCP, so that no
// other host on the fabric can take the place of either.
namespace verbena::transfer {

struct Rendezvous {
  Digest own_token;
  Digest peer_token;
  std::optional<std::uint8_t> traffic_class;
  std::chrono::nanoseconds link_timeout;
  AwaitReadable await;
};

// Gives the rdma_cm port.
Attempt<std::uint16_t> listen_for_queue_pair(QueuePair& pair, std::optional<std::uint8_t> traffic_class);
Attempt<> accept_queue_pair(QueuePair& pair, const Rendezvous& rendezvous);
Attempt<> connect_queue_pair(QueuePair& pair, SocketAddress server, const Rendezvous& rendezvous);

// Puts the GID that the connected queue pair uses into `rail`, and gives the path's MTU.
unsigned describe_path(const QueuePair& pair, Rail& rail);

}  // namespace verbena::transfer
