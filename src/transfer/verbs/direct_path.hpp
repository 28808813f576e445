#pragma once

#include <infiniband/verbs.h>

#include "base/time.hpp"
#include "transfer/protocol/records.hpp"
#include "transfer/verbs/limits.hpp"

// Connects a queue pair of InfiniBand or RoCE by what the peer has said over TCP. That needs no IP address,
// no path query and no librdmacm, which would keep its devices open for good.
namespace verbena::transfer {

// 7 means for ever on Soft-RoCE, where ibv_destroy_qp then blocks until the link is back.
inline constexpr std::uint8_t kLinkRetries = 6;
// The exponent of each try's time, such that all of them take no longer than `link_timeout`.
std::uint8_t ack_timeout_of(Duration link_timeout);

struct PathSettings {
  RailEnd own;
  RailEnd peer;
  std::uint16_t partition = 0;  // on InfiniBand
  std::optional<std::uint8_t> traffic_class;
  std::optional<std::uint8_t> service_level;
  Duration link_timeout{};
  // Until then, a peer that does not answer for its MAC address is asked again.
  Deadline patient_until;

  unsigned mtu_bytes() const { return std::min(own.rail.mtu_bytes, peer.rail.mtu_bytes); }
};

ibv_ah_attr address_vector(const PathSettings& path, unsigned gid_index);
// After this it takes receives. It fails if the port is not active.
Attempt<> attach_to_port(ibv_qp* qp, const PathSettings& path);
// On RoCE this blocks, for up to a second each time, while the kernel looks for the peer's MAC address.
Attempt<> connect_directly(ibv_qp* qp, const PathSettings& path, const Endpoint& own, const Endpoint& peer);

}  // namespace verbena::transfer
