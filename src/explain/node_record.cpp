#include "explain/node_record.hpp"

#include "explain/log/words.hpp"

namespace verbena::explain {
namespace {

PortRecord record_port(const PortView& view) {
  const Port& port = view.port;
  PortRecord record{.device = view.device.name,
                    .number = port.number,
                    .is_needed = view.is_needed(),
                    .is_roce = view.is_roce(),
                    .state = view.state.optional(),
                    .lid = port.lid.is(0U) ? std::nullopt : port.lid.optional(),
                    .mtu = port.active_mtu.optional(),
                    .gids = port.gids.optional(),
                    .hides_gids = view.elsewhere,
                    .counts_repeats = view.counters.get("duplicate_requests").total.known()};
  if (port.pkeys && !port.pkeys->empty() && port.pkeys->front().index == 0)
    record.first_pkey = port.pkeys->front().key;
  for (const Netdev* netdev : netdevs_of(port)) {
    if (netdev->addresses)
      record.addresses.insert(record.addresses.end(), netdev->addresses->begin(), netdev->addresses->end());
  }
  return record;
}

}  // namespace

NodeRecord record_node(const NodeState& node, const Verdict& verdict) {
  const Snapshot& snapshot = node.snapshot;
  StateRecord state{.time = snapshot.time, .is_tree = snapshot.origin == Origin::files};
  for (const PortView& view : node.ports) state.ports.push_back(record_port(view));
  for (const Finding& finding : verdict.findings) {
    if (finding.status == CheckStatus::fail || finding.status == CheckStatus::warn)
      state.findings.push_back(finding);
  }
  if (snapshot.is_live()) state.limits = node.caller.process.optional();
  return {.name = short_host(snapshot.host.hostname.optional().value_or("")), .state = std::move(state)};
}

NodeRecord record_history(history::Report report) {
  std::string name = short_host(report.host);
  return {.name = std::move(name), .history = std::move(report)};
}

}  // namespace verbena::explain
