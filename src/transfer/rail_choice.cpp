#include "transfer/rail_choice.hpp"

#include <algorithm>
#include <cerrno>
#include <set>
#include <tuple>

namespace verbena::transfer {
namespace {

// So that a PROPOSE leaves in one write.
constexpr std::size_t kMaxProposedEnds = 64;
constexpr std::size_t kMaxProposedPartitions = 16;

bool is_ipv6(const Rail& rail) { return rail.address.find(':') != std::string::npos; }

bool in_one_subnet(const Rail& a, const Rail& b) {
  const auto first = SocketAddress::parse(a.address);
  const auto second = SocketAddress::parse(b.address);
  return first && second && first->shares_prefix(*second, std::min(a.prefix_length, b.prefix_length));
}

// Ports of one InfiniBand subnet have one prefix and one subnet manager.
bool can_talk(const RailEnd& client, const RailEnd& server) {
  if (client.wire != server.wire || !client.rail.active || !server.rail.active) return false;
  if (client.wire == Wire::infiniband) {
    return client.sm_lid == server.sm_lid && shared_partition(client, server) &&
           std::equal(client.gid.begin(), client.gid.begin() + 8, server.gid.begin());
  }
  return client.rail.address.empty() == server.rail.address.empty() &&
         is_ipv6(client.rail) == is_ipv6(server.rail);
}

struct Candidate {
  Pairing pairing;
  // The same port of one host; then a subnet; then a name, since in a routed fabric each port has its own
  // subnet.
  std::array<bool, 6> merits;
};

std::vector<Candidate> candidates_of(const std::vector<RailEnd>& client, const std::vector<RailEnd>& server,
                                     const TcpEnds& tcp) {
  std::vector<Candidate> all;
  for (std::size_t c = 0; c < client.size(); ++c) {
    for (std::size_t s = 0; s < server.size(); ++s) {
      if (!can_talk(client[c], server[s])) continue;
      const Rail& near = client[c].rail;
      const Rail& far = server[s].rail;
      const bool same_port = near.gid == far.gid && near.address == far.address;
      const bool same_subnet = in_one_subnet(near, far);
      const bool namesakes = near.device == far.device && near.port == far.port;
      const bool is_guess = !same_port && !same_subnet && !namesakes && client[c].wire != Wire::infiniband;
      all.push_back({{c, s, is_guess},
                     {same_port, same_subnet, namesakes, client[c].wire != Wire::roce_v1,
                      near.address == tcp.client && far.address == tcp.server, !is_ipv6(near)}});
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Candidate::merits);
  return all;
}

std::size_t count_ports(const std::vector<RailEnd>& ends) {
  std::set<std::string> names;
  for (const RailEnd& end : ends) {
    if (end.rail.active && !end.spare) names.insert(name_of(end.rail));
  }
  return names.size();
}

}  // namespace

RailFilter filter_of(const Options& options) {
  return RailFilter::of(options.device, options.port, options.source_address);
}

Attempt<FoundEnds> own_ends(const Options& options) {
  VERBENA_ASSIGN(FoundEnds found, find_ends(filter_of(options)));
  for (RailEnd& end : found.ends) {
    end.spare = end.spare || std::ranges::count(options.spare_ports, name_of(end.rail)) > 0;
  }
  // Whoever names nothing but spare ports wants them.
  if (std::ranges::all_of(found.ends, &RailEnd::spare)) {
    for (RailEnd& end : found.ends) end.spare = false;
  }
  return found;
}

Attempt<> keep_usable(std::vector<RailEnd>& ends) {
  const std::string first = ends.empty() ? "the port" : name_of(ends.front().rail);
  std::erase_if(ends, [](const RailEnd& end) { return !end.rail.active; });
  if (ends.empty()) return fail(verbena::Error{Cause::failed, first + " is not active", ENETDOWN});
  if (ends.size() > kMaxProposedEnds) {
    std::ranges::stable_sort(ends, {}, [](const RailEnd& end) {
      return std::tuple(end.spare, end.wire == Wire::roce_v1, is_ipv6(end.rail));
    });
    ends.resize(kMaxProposedEnds);
  }
  for (RailEnd& end : ends) end.pkeys.resize(std::min(end.pkeys.size(), kMaxProposedPartitions));
  return {};
}

std::vector<Pairing> pair_ends(const std::vector<RailEnd>& client, const std::vector<RailEnd>& server,
                               const TcpEnds& tcp, bool any_spare) {
  const std::vector<Candidate> candidates = candidates_of(client, server, tcp);
  std::vector<Pairing> pairs;
  std::set<std::string> client_ports;
  std::set<std::string> server_ports;
  const auto take = [&](bool guesses, bool spares, std::size_t most) {
    const auto may_serve = [&](const RailEnd& end, const std::string& tcp_address) {
      return !end.spare || (spares && (any_spare || end.rail.address == tcp_address));
    };
    for (const Candidate& candidate : candidates) {
      const RailEnd& near = client[candidate.pairing.client];
      const RailEnd& far = server[candidate.pairing.server];
      if (pairs.size() == most || candidate.pairing.is_guess != guesses || !may_serve(near, tcp.client) ||
          !may_serve(far, tcp.server) || client_ports.contains(name_of(near.rail)) ||
          !server_ports.insert(name_of(far.rail)).second) {
        continue;
      }
      client_ports.insert(name_of(near.rail));
      pairs.push_back(candidate.pairing);
    }
    return !pairs.empty();
  };
  // Hosts with as many rails as each other are likely to be cabled alike, whatever their devices are called.
  const std::size_t most_guesses = count_ports(client) == count_ports(server) ? kMaxRails : 1;
  if (!take(false, false, kMaxRails) && !take(false, true, kMaxRails) && !take(true, false, most_guesses)) {
    take(true, true, 1);
  }
  std::ranges::sort(pairs, {}, &Pairing::client);
  return pairs;
}

std::optional<std::uint16_t> shared_partition(const RailEnd& client, const RailEnd& server) {
  for (const std::uint16_t ours : client.pkeys) {
    for (const std::uint16_t theirs : server.pkeys) {
      if (partition_of(ours) == partition_of(theirs) && is_full_member(ours | theirs))
        return partition_of(ours);
    }
  }
  return std::nullopt;
}

}  // namespace verbena::transfer
