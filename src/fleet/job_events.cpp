#include "fleet/job_events.hpp"

#include <map>
#include <set>

#include "model/counter_table.hpp"
#include "model/device.hpp"

namespace verbena::fleet {
namespace {

// Nodes that are alike give out the same numbers, and a rail usually talks to the rail of its own name.
std::optional<End> only_other_end(const End& own, std::set<End> candidates) {
  std::erase_if(candidates, [&own](const End& end) { return end.node == own.node; });
  if (candidates.size() > 1)
    std::erase_if(candidates, [&own](const End& end) { return end.device != own.device; });
  return candidates.size() == 1 ? std::optional(*candidates.begin()) : std::nullopt;
}

}  // namespace

std::string End::text() const {
  if (device.empty()) return node;
  return node + " " + (port ? port_name(device, *port) : device);
}

bool End::covers(const End& other) const {
  return node == other.node && (device.empty() || (device == other.device && (!port || port == other.port)));
}

bool is_worth_telling(const history::Event& event) {
  if (event.kind == "counter") {
    const CommonCounter* counter = find_common_counter(event.name);
    return counter == nullptr || counter->group == CounterGroup::error || event.name == "ack_timeouts" ||
           event.name.ends_with("_completion_errors");
  }
  if (event.kind == "alarm") return event.state == "firing";
  if (event.kind == "device") return event.state == "gone";
  if (event.kind == "tcp") return event.state == "sending";
  return event.kind == "port" || event.kind == "qp";
}

void find_peers(std::vector<JobEvent>& events, const std::vector<AddressedEnd>& addresses,
                const std::vector<ConnectedEnd>& connected) {
  using Numbers = std::pair<std::uint32_t, std::uint32_t>;
  std::map<std::string_view, std::set<End>> by_address;
  for (const auto& [end, address] : addresses) by_address[address].insert(end);
  std::map<Numbers, std::set<End>> by_numbers;
  const auto add = [&by_numbers](const End& end, const history::QueuePairEnds& qp) {
    if (qp.remote_number) by_numbers[{qp.number, *qp.remote_number}].insert(end);
  };
  for (const auto& [end, numbers] : connected) add(end, numbers);
  for (const JobEvent& one : events) {
    if (one.event.queue_pair) add(one.end, *one.event.queue_pair);
  }
  for (JobEvent& one : events) {
    const auto& qp = one.event.queue_pair;
    if (!qp) continue;
    // Saved histories have no addresses. One that is known and nobody's is of a host that was not asked.
    if (qp->peer_address && !addresses.empty()) {
      one.peer = only_other_end(one.end, by_address[*qp->peer_address]);
    } else if (qp->remote_number) {
      one.peer = only_other_end(one.end, by_numbers[{*qp->remote_number, qp->number}]);
    }
  }
}

}  // namespace verbena::fleet
