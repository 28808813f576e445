#pragma once

#include "transfer/verbs/queue_pair.hpp"

// Connects two iWARP queue pairs through rdma_cm. Each end shows a token from the exchange over TCP, so that
// no other host on the fabric can take the place of either.
namespace verbena::transfer {

struct Rendezvous {
  Digest own_token;
  Digest peer_token;
  std::optional<std::uint8_t> traffic_class;
  AwaitReadable await;
};

// Gives the rdma_cm port.
Attempt<std::uint16_t> listen_for_queue_pair(QueuePair& pair, std::optional<std::uint8_t> traffic_class);
Attempt<> accept_queue_pair(QueuePair& pair, const Rendezvous& rendezvous);
Attempt<> connect_queue_pair(QueuePair& pair, SocketAddress server, const Rendezvous& rendezvous);

}  // namespace verbena::transfer
