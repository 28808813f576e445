// A job that could not use RDMA: it went on over TCP, or gave up.
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/text.hpp"
#include "explain/causes/causes.hpp"
#include "explain/log/words.hpp"

namespace verbena::explain {
namespace {

bool was_turned_off(const JobLog& log) {
  return std::ranges::any_of(log.settings, [](const auto& setting) {
    const auto& [key, value] = setting;
    return (key.second == "NCCL_IB_DISABLE" && leading_number(value) > 0U) ||
           (key.second == "NCCL_NET" && to_lower(value) == "socket");
  });
}

bool spans_nodes(const Incident& incident, const Signs& sockets) {
  if (incident.log.node_count) return *incident.log.node_count > 1;
  std::set<std::string> hosts;
  for (const auto& [rank, host] : incident.log.ranks) hosts.insert(host);
  for (const Sign* sign : sockets) hosts.insert(sign->at.node);
  // Mooncake has no other use than between nodes.
  return hosts.size() > 1 || incident.log.hosts.size() > 1 ||
         std::ranges::any_of(sockets, [](const Sign* sign) {
           return sign->symptom == Symptom::socket_channel || !mentions(sign->evidence.text, "NCCL");
         });
}

// Why a library found nothing to use on a node. `signs` are all that the log has of that kind.
Candidates why_no_device(const Incident& incident, const Signs& signs, const std::string& node) {
  const std::string where = node.empty() ? "" : " on " + node;
  Candidates found;
  const auto add = [&](Symptom symptom, Cause cause, Certainty certainty, const char* summary) {
    const auto sign = std::ranges::find_if(signs, [&](const Sign* one) {
      return one->symptom == symptom && (one->at.node == node || one->at.node.empty());
    });
    if (sign == signs.end()) return;
    // An image often lacks the provider for hardware that the node does not have.
    // And UCX lists the RDMA devices that it can use instead of one that was named.
    if (mentions_any((*sign)->evidence.text, {"couldn't load driver", "(ib)"}))
      certainty = Certainty::possible;
    if ((*sign)->error == EAGAIN) cause = Cause::cgroup_limit;
    found.push_back(candidate_from(**sign, cause, certainty, fmt::format(fmt::runtime(summary), where)));
    found.back().place.node = node;
  };
  add(Symptom::no_library, Cause::no_provider, Certainty::shown, "The job could not load libibverbs{}.");
  add(Symptom::no_driver, Cause::no_provider, Certainty::shown,
      "libibverbs has no working provider for the device{}.");
  add(Symptom::no_gid, Cause::gid, Certainty::likely, "The job found no GID that it could use{}.");
  add(Symptom::open_failed, Cause::no_device, Certainty::likely, "The job could not open the device{}.");
  for (const auto& [id, cause] :
       {std::pair("verbs.provider", Cause::no_provider), std::pair("verbs.device_node", Cause::no_device)}) {
    if (const Finding* finding = incident.finding({node}, {id})) {
      found.push_back({cause,
                       Certainty::likely,
                       {node, finding->device},
                       {},
                       fmt::format("{} fails {}: {}.", node, id, finding->message()),
                       finding->remedy,
                       {incident.from_state(node, *finding)}});
    }
  }
  add(Symptom::port_inactive, Cause::link_down, Certainty::likely, "The job found its port not active{}.");
  const std::vector<const PortRecord*> ports = incident.ports({node});
  if (!ports.empty() &&
      std::ranges::all_of(ports, [](const PortRecord* port) { return port->state == PortState::down; })) {
    const Place place =
        ports.size() == 1 ? Place{node, ports.front()->device, ports.front()->number} : Place{node};
    const bool is_recent = incident.when && incident.when->is_recent(incident.record(node)->state->time);
    found.push_back({Cause::link_down,
                     is_recent ? Certainty::likely : Certainty::possible,
                     place,
                     {},
                     fmt::format("No fabric port of {} is up now.", node),
                     {},
                     {incident.from_state(node, "every fabric port is down")}});
  }
  const bool is_accounted_for =
      std::ranges::any_of(found, [](const Candidate& one) { return one.certainty > Certainty::possible; });
  if (!is_accounted_for)
    add(Symptom::no_device, Cause::no_device, Certainty::likely,
        "The job found no RDMA device that it could use{}.");
  std::ranges::stable_sort(found, std::greater(), &Candidate::certainty);
  return found;
}

bool tells_of_no_device(Symptom symptom) {
  return symptom >= Symptom::port_inactive && symptom <= Symptom::no_gid;
}

Candidates recorded_fall_backs(const Incident& incident) {
  for (const auto& [name, node] : incident.nodes) {
    for (const history::Event* event : incident.recorded(*node, "tcp")) {
      if (!incident.inquiry.job || event->state != "sending") continue;
      return {{Cause::tcp_fallback,
               Certainty::likely,
               {name},
               {},
               fmt::format("The job sent over TCP from {}, and not over RDMA.", name),
               {},
               {from_history(name, *event)}}};
    }
  }
  return {};
}

}  // namespace

Candidates fall_back(const Incident& incident) {
  // The job lives through all of these, and is slow.
  Signs sockets;
  Signs reasons;
  for (const Sign& sign : incident.signs) {
    if (sign.symptom == Symptom::over_sockets || sign.symptom == Symptom::socket_channel)
      sockets.push_back(&sign);
    if (tells_of_no_device(sign.symptom)) reasons.push_back(&sign);
  }
  if (was_turned_off(incident.log)) return {};
  if (sockets.empty()) return recorded_fall_backs(incident);
  if (!spans_nodes(incident, sockets)) return {};
  std::set<std::string> nodes;
  for (const Sign* sign : sockets) nodes.insert(sign->at.node);
  const std::string& node = sockets.front()->at.node;
  const std::string from = nodes.size() > 1 ? fmt::format(" on {} nodes", nodes.size())
                           : node.empty()   ? ""
                                            : " on " + node;
  Candidates found{{Cause::tcp_fallback,
                    Certainty::shown,
                    {node},
                    {},
                    fmt::format("The job fell back to TCP{}, and did not use RDMA.", from),
                    {},
                    evidence_of(sockets, 2)}};
  append(found, why_no_device(incident, reasons, node));
  if (found.size() > 1 && found[1].certainty > Certainty::possible)
    found.front().summary += " " + found[1].summary;
  return found;
}

Candidates missing_devices(const Incident& incident) {
  const Signs signs = incident.signs_where(tells_of_no_device);
  const bool went_on =
      incident.log.lines_of(Symptom::over_sockets) + incident.log.lines_of(Symptom::over_rdma) > 0;
  const auto last = std::ranges::find_if(signs, [&](const Sign* sign) {
    // NCCL goes on to its sockets, and the others to their next device, unless they have none.
    if (sign->symptom == Symptom::no_driver || mentions(sign->evidence.text, "NCCL INFO"))
      return incident.has_failed && !went_on && sign->symptom != Symptom::no_driver;
    return incident.has_failed ||
           !mentions_any(sign->evidence.text, {"WARN", "not active", "NULL", "no active ports"});
  });
  return last == signs.end() ? Candidates() : why_no_device(incident, signs, (*last)->at.node);
}

}  // namespace verbena::explain
