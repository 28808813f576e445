#include "probe/pairwise/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "model/device.hpp"
#include "probe/pairwise/schedule.hpp"

namespace verbena::fleet {
namespace {

// As many as a result file can be read back with.
constexpr std::uint64_t kMaxResults = 1'000'000;

std::map<std::string, transfer::Rail> rails_by_name(const std::vector<transfer::Rail>& rails,
                                                    const DeviceFilter& filter) {
  std::map<std::string, transfer::Rail> named;
  for (const transfer::Rail& rail : rails) {
    if (filter.allows(rail.device, rail.port)) named.try_emplace(port_name(rail.device, rail.port), rail);
  }
  return named;
}

}  // namespace

Result<Coordinator> Coordinator::prepare(std::vector<Peer> peers, std::vector<Problem> absent,
                                         PairwiseOptions options) {
  Coordinator coordinator(std::move(options));
  coordinator.test_.unreachable = std::move(absent);
  coordinator.enrol(std::move(peers));
  if (coordinator.members_.size() < 2) {
    std::string message = "a pairwise test needs two nodes that answer";
    for (const Problem& problem : coordinator.test_.unreachable) {
      if (message.size() < 1000) message += "\n  " + problem.subject + ": " + problem.message;
    }
    return fail(Cause::failed, message);
  }
  VERBENA_TRY(coordinator.choose_rails());
  VERBENA_TRY(coordinator.plan_rounds());
  return coordinator;
}

probe::Target Coordinator::control_target(const Peer& peer) const {
  return {peer.address, {.key = options_.key, .transport = transfer::Transport::tcp}, options_.timeout};
}

void Coordinator::enrol(std::vector<Peer> peers) {
  std::vector<Result<probe::ServerFacts>> facts(peers.size());
  std::vector<std::vector<std::string>> off_fabric(peers.size());
  for_each_in_parallel(peers.size(), options_.parallel, [&](std::size_t i) {
    facts[i] = probe::describe(control_target(peers[i]));
    if (facts[i] && facts[i]->rails.size() > 1)
      off_fabric[i] =
          probe::ask_off_fabric_ports(control_target(peers[i])).value_or(std::vector<std::string>());
  });
  std::map<std::string, std::size_t> claims;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    Peer& peer = peers[i];
    if (!facts[i]) {
      test_.unreachable.push_back({peer.name.empty() ? peer.address : peer.name, facts[i].error().text()});
      continue;
    }
    if (peer.name.empty()) peer.name = facts[i]->host_name;
    ++claims[peer.name];
    members_.push_back(
        {std::move(peer), rails_by_name(facts[i]->rails, options_.filter), std::move(off_fabric[i])});
  }
  for (const Member& member : members_) {
    const Peer& peer = member.peer;
    test_.nodes.push_back(peer.name.empty() || claims[peer.name] > 1 ? peer.address : peer.name);
  }
}

// A rail is a device and port of one name. One that is up on a single node has nothing to be tested against.
Result<> Coordinator::choose_rails() {
  std::map<std::string, std::size_t> active_nodes;
  // The nodes vote, since one may take a rail that has slowed for a management port.
  std::map<std::string, std::size_t> against;
  for (const Member& member : members_) {
    for (const std::string& name : member.off_fabric) ++against[name];
    for (const auto& [name, rail] : member.rails) active_nodes[name] += rail.active ? 1 : 0;
  }
  const bool has_rdma = !active_nodes.empty() || !options_.filter.include.empty();
  options_.transport =
      options_.transport.value_or(has_rdma ? transfer::Transport::verbs : transfer::Transport::tcp);
  test_.transport = to_string(*options_.transport);
  if (options_.transport == transfer::Transport::tcp) {
    test_.rails = {"tcp"};
    return {};
  }
  for (const auto& [name, count] : active_nodes) {
    if (count >= 2 && (2 * against[name] <= count || options_.filter.names(name.substr(0, name.rfind('/')))))
      test_.rails.push_back(name);
  }
  std::ranges::sort(test_.rails, natural_less);
  if (!test_.rails.empty()) return {};
  return fail(Cause::failed,
              "no two nodes have an active RDMA port of the same name; --transport tcp tests TCP");
}

Result<> Coordinator::plan_rounds() {
  const auto nodes = static_cast<std::uint32_t>(members_.size());
  test_.time = wall_now();
  test_.size_bytes = options_.plan.size_bytes;
  test_.duration = options_.plan.duration;
  test_.rounds = std::min(options_.sample_rounds.value_or(UINT32_MAX), full_round_count(nodes));
  test_.sampled = test_.rounds < full_round_count(nodes);
  if (const std::uint64_t per_round = std::uint64_t{nodes} * test_.rails.size();
      per_round * test_.rounds > kMaxResults) {
    return invalid(fmt::format("that is more than {} tests; give --sample {} or less", kMaxResults,
                               kMaxResults / per_round));
  }
  for (const Round& round : schedule_rounds(nodes, test_.rounds, options_.seed)) {
    std::vector<Meeting>& meetings = rounds_.emplace_back();
    for (const auto& [one, other] : round) {
      meetings.push_back({test_.results.size(), test_.results.size() + 2 * test_.rails.size()});
      for (std::uint32_t rail = 0; rail < test_.rails.size(); ++rail) {
        test_.results.push_back({rail, one, other});
        test_.results.push_back({rail, other, one});
      }
    }
  }
  return {};
}

void Coordinator::measure(const std::function<bool(const LinkResult&)>& wanted) {
  for (std::size_t round = 0; round < rounds_.size(); ++round) {
    const std::vector<Meeting>& meetings = rounds_[round];
    if (options_.progress) options_.progress(fmt::format("round {} of {}", round + 1, rounds_.size()));
    for_each_in_parallel(meetings.size(), options_.parallel, [&](std::size_t meeting) {
      for (std::size_t i = meetings[meeting].first; i < meetings[meeting].end; ++i) {
        if (wanted(test_.results[i])) measure_one(test_.results[i]);
      }
    });
  }
}

LinkTest Coordinator::test() const {
  LinkTest test = test_;
  for (std::size_t node = 0; node < members_.size(); ++node) {
    const auto& lost = members_[node].lost;
    if (lost) test.unreachable.push_back({test.nodes[node], "it stopped answering: " + lost->text()});
  }
  std::erase_if(test.results, [this](const LinkResult& result) {
    return !result.bytes_per_second && (members_[result.from].lost || members_[result.to].lost);
  });
  return test;
}

Result<probe::Target> Coordinator::data_target(const LinkResult& link) const {
  const std::string& name = test_.rails[link.rail];
  probe::Target target{members_[link.to].peer.address, {.transport = *options_.transport}, options_.timeout};
  for (const std::uint32_t node : {link.from, link.to}) {
    const Member& member = members_[node];
    if (member.lost) return fail(*member.lost);
    if (options_.transport == transfer::Transport::tcp) continue;
    const auto found = member.rails.find(name);
    if (found == member.rails.end())
      return fail(Cause::gone, fmt::format("{} has no usable {}", test_.nodes[node], name));
    if (!found->second.active)
      return fail(Cause::failed, fmt::format("{} of {} is not active", name, test_.nodes[node]));
    (node == link.to ? target.options.peer_device : target.options.device) = name;
  }
  return target;
}

Result<probe::Measurement> Coordinator::run_probe(const LinkResult& link) {
  VERBENA_ASSIGN(const probe::Target target, data_target(link));
  auto measured = probe::run_from(control_target(members_[link.from].peer), target, options_.plan);
  if (measured) return measured;
  // A node that has died would otherwise cost a timeout in every test that is left.
  for (const std::uint32_t node : {link.from, link.to}) {
    if (const auto facts = probe::describe(control_target(members_[node].peer)); !facts)
      members_[node].lost = facts.error();
  }
  return measured;
}

void Coordinator::measure_one(LinkResult& link) {
  const auto measured = run_probe(link);
  if (!measured) {
    if (!link.bytes_per_second) link.note = measured.error().text();
    return;
  }
  const probe::Traffic& traffic = measured->traffic;
  if (traffic.bytes_per_second() < link.bytes_per_second.value_or(0)) return;
  link.bytes_per_second = traffic.bytes_per_second();
  link.note = traffic.downgrades.empty() ? "" : traffic.downgrades.front().message;
}

}  // namespace verbena::fleet
