#include "derive/resources/rds_report.hpp"

#include <algorithm>
#include <set>

namespace verbena {
namespace {

bool is_rds_module(std::string_view name) { return name == "rds" || name.starts_with("rds_"); }

// RDS's CM_IDs are bound to the addresses that it has connected from.
std::vector<std::string> rds_addresses(const Holdings& holdings) {
  std::set<std::string> addresses;
  for (const ResourceObject& cm_id : holdings.objects[ResourceKind::cm_id]) {
    if (!is_rds_module(holdings.owners.at(cm_id.owner).module) || !cm_id.endpoint) continue;
    if (cm_id.endpoint->state == "listen") continue;
    std::string address = cm_id.endpoint->local_address.substr(0, cm_id.endpoint->local_address.rfind(':'));
    std::erase_if(address, [](char letter) { return letter == '[' || letter == ']'; });
    if (!address.empty()) addresses.insert(address);
  }
  return {addresses.begin(), addresses.end()};
}

// The kernel books a QP that is made through a CM_ID to rdma_cm, whoever asked for it.
void add_qps_of_cm_ids(const Holdings& holdings, Tally& held) {
  std::set<std::uint32_t> numbers;
  for (const ResourceObject& cm_id : holdings.objects[ResourceKind::cm_id]) {
    if (!is_rds_module(holdings.owners.at(cm_id.owner).module) || !cm_id.endpoint) continue;
    if (cm_id.endpoint->qp_number) numbers.insert(*cm_id.endpoint->qp_number);
  }
  for (const ResourceObject& qp : holdings.objects[ResourceKind::qp]) {
    if (holdings.owners.at(qp.owner).module != "rdma_cm" || !numbers.contains(qp.id)) continue;
    ++held.counts[ResourceKind::qp];
    ++held.qp_states[qp.endpoint && !qp.endpoint->state.empty() ? qp.endpoint->state : "unknown"];
  }
  held.partial[ResourceKind::qp] = held.partial[ResourceKind::qp] || held.partial[ResourceKind::cm_id];
}

std::optional<RdsDeviceUse> rds_device_use(const Snapshot& snapshot, const RdsState& state,
                                           const DeviceAccount& device) {
  const auto listed = std::ranges::find(state.devices, device.name, &RdsDevice::name);
  RdsDeviceUse use{listed != state.devices.end() ? *listed : RdsDevice{device.name}};
  if (!device.listed) return device.counts[ResourceKind::pd].failed() ? std::optional(use) : std::nullopt;
  use.held = Tally{.partial = device.listed->partial};
  for (const GroupTotal& module : device.modules) {
    if (is_rds_module(module.name)) use.held->add(module.tally);
  }
  const Holdings& holdings = *snapshot.resources->find_device(device.name)->holdings;
  add_qps_of_cm_ids(holdings, *use.held);
  if (use.addresses.empty()) use.addresses = rds_addresses(holdings);
  if (use.held->objects() == 0 && !use.held->is_partial() && listed == state.devices.end())
    return std::nullopt;
  return use;
}

void note_rds_problems(RdsReport& report) {
  const auto note = [&](const Error& error) {
    const Problem problem{"rds", error.text()};
    if (std::ranges::count(report.problems, problem) == 0) report.problems.push_back(problem);
    report.incomplete = true;
  };
  const RdsState& state = report.state;
  if (!state.loaded) note(state.loaded.error());
  if (state.incomplete) note(*state.incomplete);
  if (state.connections.failed()) note(state.connections.error());
  if (state.sockets.failed()) note(state.sockets.error());
  if (state.ib_connections.failed()) note(state.ib_connections.error());
  if (state.counters.failed()) note(state.counters.error());
  if (state.messages.failed()) note(state.messages.error());
}

}  // namespace

RdsReport report_rds(const Snapshot& snapshot) {
  RdsReport report{snapshot.rds ? *snapshot.rds
                                : RdsState::unknown({Cause::not_read, "the snapshot has no reading of RDS"})};
  note_rds_problems(report);
  if (report.state.loaded.is(false)) return report;
  const Accounts accounts = account(snapshot);
  for (const DeviceAccount& device : accounts.devices) {
    if (auto use = rds_device_use(snapshot, report.state, device)) report.devices.push_back(std::move(*use));
  }
  // What could not be read of a process is of no concern here.
  for (const Problem& problem : accounts.problems) {
    if (problem.subject != "resources" && accounts.find_device(problem.subject) == nullptr) continue;
    report.problems.push_back(problem);
  }
  report.incomplete = report.incomplete || accounts.incomplete;
  return report;
}

}  // namespace verbena
