#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/trials.hpp"

// Calls block, and may hang in the resolver or on a sick device: make them from a lane.
namespace verbena::probe {

struct Peer {
  std::string text;
  std::string host;
  bool is_server = false;  // it has a port
  std::string key;
};

// HOST, an IPv6 address, HOST:PORT or [IPV6]:PORT. Failures are invalid input.
Result<Peer> parse_peer(std::string_view text);

// One rail's way to a peer.
struct PeerPath {
  Rail rail;
  std::optional<Rail::Address> source;  // none for the host's own route
  PeerTrial trial;                      // all but its outcome
  std::string peer_port;                // by name, where there are no IP addresses to go by
};

struct PeerSurvey {
  std::optional<PeerTrial> server;  // how it answered over TCP
  std::vector<PeerPath> paths;
};

// Finds the rails that have a route to a host, or that have a route to, or share a fabric with, the ports
// that a server says it has.
PeerSurvey survey_peer(const Peer& peer, const std::vector<Rail>& rails, Duration timeout);

Result<Duration> ping_peer(const PeerPath& path, Duration timeout);
// Moves verified data, by RDMA or not at all: a little, or for `duration`.
Result<Moved> transfer_to_peer(const Peer& peer, const PeerPath& path, Duration duration, Duration timeout);
// The same, to a server of this process's own on the same port.
Result<Moved> transfer_to_self(const Rail& rail, Duration duration, Duration timeout);

}  // namespace verbena::probe
