#include "trials/peer_trials.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/socket.hpp"
#include "os/verbs.hpp"
#include "probe/client.hpp"
#include "probe/server.hpp"
#include "transfer/rail_choice.hpp"
#include "trials/ping.hpp"
#include "trials/routes.hpp"

namespace verbena::probe {
namespace {

PathEnd path_end(const transfer::Rail& rail) {
  return {rail.mtu_bytes != 0 ? std::optional(rail.mtu_bytes) : std::nullopt, rail.link_layer, rail.gid_type};
}

Result<std::vector<std::string>> addresses_of_peer(const Peer& peer) {
  VERBENA_ASSIGN(const auto resolved, resolve({peer.host, 0}));
  std::vector<std::string> addresses;
  for (const SocketAddress& address : resolved) addresses.push_back(address.ip());
  if (addresses.empty()) return fail(Cause::failed, peer.host + " has no address");
  return addresses;
}

std::vector<PeerPath> paths_to(const Peer& peer, const std::vector<Rail>& rails,
                               const std::vector<std::string>& targets, Duration timeout) {
  std::vector<PeerPath> paths;
  for (const Rail& rail : rails) {
    const auto route = find_route(rail, targets, timeout);
    if (!route) continue;
    paths.push_back(
        {rail,
         route->source,
         {peer.text, peer.is_server, rail.name(), route->source.ip.address, targets[route->target]}});
  }
  return paths;
}

PeerSurvey survey_host(const Peer& peer, const std::vector<Rail>& rails, Duration timeout) {
  const auto addresses = addresses_of_peer(peer);
  if (!addresses)
    return {PeerTrial{.peer = peer.text, .reach = Error{Cause::failed, addresses.error().text()}}};
  PeerSurvey survey{.paths = paths_to(peer, rails, *addresses, timeout)};
  if (survey.paths.empty())
    survey.paths.push_back({.trial = {.peer = peer.text, .destination = addresses->front()}});
  return survey;
}

// Active ports first, and of those the one that the user named.
std::vector<std::string> server_targets(const Peer& peer, std::vector<transfer::Rail> rails) {
  const auto named = addresses_of_peer(peer).value_or(std::vector<std::string>());
  std::ranges::stable_sort(rails, {}, [&named](const transfer::Rail& rail) {
    return std::pair(!rail.active, std::ranges::count(named, rail.address) == 0);
  });
  std::vector<std::string> targets;
  for (const transfer::Rail& rail : rails) {
    if (!rail.address.empty()) targets.push_back(rail.address);
  }
  return targets;
}

// Between two ports that both have addresses, it is the routes that decide.
std::optional<PeerPath> path_by_fabric(const Peer& peer, const Rail& rail, std::vector<transfer::RailEnd> own,
                                       const std::vector<transfer::RailEnd>& theirs, bool may_guess) {
  std::erase_if(own, [&rail](const auto& end) { return transfer::name_of(end.rail) != rail.name(); });
  const std::vector<transfer::Pairing> pairs = transfer::pair_ends(own, theirs, {}, true);
  if (pairs.empty() || (pairs[0].is_guess && !may_guess)) return std::nullopt;
  const transfer::Rail& near = own[pairs[0].client].rail;
  const transfer::Rail& far = theirs[pairs[0].server].rail;
  if (!near.address.empty() && !far.address.empty()) return std::nullopt;
  return PeerPath{.rail = rail,
                  .trial = {.peer = peer.text,
                            .is_server = true,
                            .rail = rail.name(),
                            .source = transfer::whereabouts_of(near),
                            .destination = transfer::whereabouts_of(far),
                            .local = path_end(near),
                            .remote = path_end(far)},
                  .peer_port = transfer::name_of(far)};
}

PeerSurvey survey_server(const Peer& peer, const std::vector<Rail>& rails, Duration timeout) {
  PeerSurvey survey{PeerTrial{.peer = peer.text, .is_server = true}};
  const MonoTime start = mono_now();
  const auto facts = describe({peer.text, {.key = peer.key}, timeout});
  survey.server->reach = facts.map([start](const ServerFacts&) { return mono_now() - start; });
  if (!facts) return survey;
  survey.paths = paths_to(peer, rails, server_targets(peer, facts->rails), timeout);
  const Result<transfer::FoundEnds> found = transfer::find_ends({});
  const std::vector<transfer::RailEnd> ends = found ? found->ends : std::vector<transfer::RailEnd>();
  const std::vector<transfer::Rail> own = transfer::rails_of(ends);
  for (PeerPath& path : survey.paths) {
    PeerTrial& trial = path.trial;
    trial.remote = path_end(*std::ranges::find(facts->rails, trial.destination, &transfer::Rail::address));
    const auto local = std::ranges::find(own, trial.source, &transfer::Rail::address);
    if (local != own.end()) trial.local = path_end(*local);
  }
  for (const Rail& rail : rails) {
    if (std::ranges::count(survey.paths, rail.name(), [](const auto& path) { return path.trial.rail; }) > 0)
      continue;
    if (auto path = path_by_fabric(peer, rail, ends, facts->ends, rails.size() == 1)) {
      survey.paths.push_back(std::move(*path));
    }
  }
  if (survey.paths.empty()) {
    survey.server->moved =
        Error{Cause::failed, facts->rails.empty() ? "the peer has no RDMA port that it can use"
                                                  : "no active port has a route to a port of the peer"};
  }
  return survey;
}

Result<Moved> measure_rdma(Target target, const Rail& rail, Duration duration) {
  if (rail.is_iwarp) VERBENA_TRY(verbs::find_cm_library());
  // A missing library is no fault of the path.
  if (const auto list = verbs::DeviceList::get(); !list && list.error().errno_value == ELIBACC) {
    return fail(list.error());
  }
  target.options.transport = transfer::Transport::verbs;
  target.options.device = rail.device;
  target.options.port = rail.port;
  const Plan plan = duration > Duration::zero() ? Plan{.size_bytes = 8 * kMiB, .duration = duration}
                                                : Plan{.size_bytes = 256 * kKiB, .count = 2};
  VERBENA_ASSIGN(const Measurement measured, run(target, plan));
  const Traffic& traffic = measured.traffic;
  return Moved{traffic.bytes.total(), traffic.bytes.tcp, traffic.bytes_per_second(),
               traffic.downgrades.empty() ? "" : traffic.downgrades.front().message};
}

}  // namespace

Result<Peer> parse_peer(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  Peer peer{std::string(text), std::string(bracketed ? text.substr(1, text.size() - 2) : text)};
  if (peer.host.find(':') != std::string::npos && !SocketAddress::parse(peer.host)) {
    VERBENA_ASSIGN(const HostPort name, parse_host_port(text));
    if (name.port == 0) return invalid(quoted_text(text) + ": no server listens on port 0");
    peer.host = name.host;
    peer.is_server = true;
  }
  if (peer.host.empty()) return invalid(quoted_text(text) + " names no host");
  return peer;
}

PeerSurvey survey_peer(const Peer& peer, const std::vector<Rail>& rails, Duration timeout) {
  return peer.is_server ? survey_server(peer, rails, timeout) : survey_host(peer, rails, timeout);
}

Result<Duration> ping_peer(const PeerPath& path, Duration timeout) {
  const auto target = SocketAddress::parse(path.trial.destination);
  if (!target) return fail(Cause::failed, quoted_text(path.trial.destination) + " is not an address");
  return ping(*target, path.source, timeout);
}

Result<Moved> transfer_to_peer(const Peer& peer, const PeerPath& path, Duration duration, Duration timeout) {
  transfer::Options options{.key = peer.key, .peer_device = path.peer_port};
  if (path.peer_port.empty()) {
    options.source_address = path.trial.source;
    options.peer_address = path.trial.destination;
  }
  return measure_rdma({peer.text, options, timeout}, path.rail, duration);
}

Result<Moved> transfer_to_self(const Rail& rail, Duration duration, Duration timeout) {
  if (rail.addresses.empty()) return fail(Cause::not_read, "iWARP needs an address on the port");
  VERBENA_ASSIGN(const auto server, Server::start({.timeout = timeout}));
  return measure_rdma({server->address(), {}, timeout}, rail, duration);
}

}  // namespace verbena::probe
