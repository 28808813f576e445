#include "transfer/rail_choice.hpp"

#include <algorithm>
#include <tuple>

namespace verbena::transfer {
namespace {

SocketAddress rail_address(const Rail& rail) {
  return SocketAddress::parse(rail.address).value_or(SocketAddress());
}

// One spelling for each address, so that texts can be compared.
std::string canonical_address(const std::string& text) {
  const auto parsed = SocketAddress::parse(text);
  return parsed ? parsed->ip() : text;
}

bool chooses_rail(const Options& options) {
  return !options.device.empty() || options.port != 0 || !options.source_address.empty();
}

}  // namespace

RailFilter filter_of(const Options& options) {
  return {options.device, options.port, canonical_address(options.source_address)};
}

Rail best_client_rail(const std::vector<Rail>& rails, const SocketAddress& tcp_local,
                      const SocketAddress& towards) {
  return std::ranges::max(rails, {}, [&](const Rail& rail) {
    const SocketAddress address = rail_address(rail);
    return std::tuple(rail.active, address.shares_prefix(towards, rail.prefix_length),
                      address.is_ipv6() == towards.is_ipv6(), rail.address == tcp_local.ip());
  });
}

Rail best_server_rail(const std::vector<Rail>& rails, const Rail& client, const SocketAddress& tcp_address) {
  const SocketAddress towards = rail_address(client);
  return std::ranges::max(rails, {}, [&](const Rail& rail) {
    const SocketAddress address = rail_address(rail);
    return std::tuple(rail.address == client.address, address.is_ipv6() == towards.is_ipv6(),
                      address.shares_prefix(towards, rail.prefix_length), rail.active,
                      rail.device == client.device && rail.port == client.port,
                      rail.address == tcp_address.ip());
  });
}

// Loopback is on no RDMA port, so there any rail will do.
Attempt<Proposal> propose_rail(const Options& options, const SocketAddress& tcp_local,
                               const SocketAddress& tcp_peer) {
  Proposal proposal{.rail_was_chosen = chooses_rail(options) || !options.peer_address.empty(),
                    .server_address = canonical_address(options.peer_address),
                    .traffic_class = options.traffic_class};
  RailFilter filter = filter_of(options);
  if (!proposal.rail_was_chosen && !tcp_local.is_loopback()) filter.address = tcp_local.ip();
  VERBENA_ASSIGN(const std::vector<Rail> rails, find_rails(filter));
  proposal.rail =
      best_client_rail(rails, tcp_local, SocketAddress::parse(options.peer_address).value_or(tcp_peer));
  return proposal;
}

RailFilter server_rail_filter(const Options& options, const Proposal& proposal,
                              const SocketAddress& tcp_address) {
  RailFilter filter = filter_of(options);
  if (!filter.address.empty()) return filter;
  if (!proposal.server_address.empty()) {
    filter.address = proposal.server_address;
  } else if (!proposal.rail_was_chosen && !chooses_rail(options) && !tcp_address.is_loopback()) {
    filter.address = tcp_address.ip();
  }
  return filter;
}

}  // namespace verbena::transfer
