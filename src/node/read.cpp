#include "collect/collector.hpp"
#include "derive/tracker.hpp"
#include "faults/judge.hpp"
#include "verbena/node.hpp"

namespace verbena::node {
namespace {

template <class Enum>
std::optional<std::string> name_of(const Reading<Enum>& reading) {
  return reading.map([](Enum value) { return std::string(to_string(value)); }).optional();
}

Port public_port(const PortView& view) {
  const verbena::Port& port = view.port;
  Port result{port.number, name_of(port.state), name_of(port.link_layer), port.rate_gbps.optional()};
  if (port.netdev) result.netdev = port.netdev->name;
  result.role = to_string(view.role);
  const PortCounters& counters = view.counters;
  for (const CommonTrend& part : counters.all()) {
    const std::string name(part.counter->name);
    const CounterTrend trend = counters.get(name);
    if (trend.total) result.counters[name] = *trend.total;
    if (trend.per_second) result.rates[name] = *trend.per_second;
  }
  return result;
}

Owner public_owner(const OwnerTotal& total) {
  Owner result{.command = total.owner.command.optional(),
               .job = total.job,
               .mr_bytes = total.tally.mr_bytes.optional()};
  if (total.owner.pod) result.pod = total.owner.pod->text();
  if (total.owner.kind == OwnerKind::process) result.pid = total.owner.pid;
  if (total.owner.kind == OwnerKind::kernel) result.module = total.owner.module;
  for (const ResourceKind kind : kResourceKinds) {
    if (!total.tally.partial[kind]) result.counts.emplace(to_string(kind), total.tally.counts[kind]);
  }
  return result;
}

Device public_device(const DeviceView& view, const DeviceAccount* held) {
  const verbena::Device& device = view.device;
  Device result{device.name, device.driver.optional(), device.firmware.optional()};
  if (device.pci && !device.pci->link.address.empty()) result.pci_address = device.pci->link.address;
  if (device.pci) result.numa_node = device.pci->numa_node.optional();
  for (const PortView& port : view.ports) result.ports.push_back(public_port(port));
  if (held == nullptr) return result;
  for (const ResourceKind kind : kResourceKinds) {
    if (held->counts[kind]) result.counts.emplace(to_string(kind), *held->counts[kind]);
  }
  for (const OwnerTotal& total : held->owners) result.owners.push_back(public_owner(total));
  return result;
}

}  // namespace

Report read(const Options& options) {
  const CollectOptions source{
      Root(options.root), options.use_kernel, {options.devices, options.exclude}, options.timeout};
  if (const auto top = source.root.list("/"); !top) return {.problems = {{options.root, top.error().text()}}};
  const Parts parts =
      Parts::devices | Parts::resource_counts | (options.owners ? Parts::owners : Parts::none);
  const auto node = derive_node(collect_once(source, parts, options.window), {.filter = source.filter});
  Report report;
  for (const DeviceView& view : node->devices)
    report.devices.push_back(public_device(view, node->accounts.find_device(view.device.name)));
  Verdict verdict = judge(*node, {.keeps_passes = false});
  // An empty list of devices says as much.
  if (node->devices.empty())
    std::erase_if(verdict.findings, [](const Finding& finding) { return finding.subject == "node"; });
  for (const verbena::Problem& problem : problems_of(*node, verdict))
    report.problems.push_back({problem.subject, problem.message});
  if (node->snapshot.has_unseen()) report.problems.push_back({"devices", node->snapshot.unseen->text()});
  return report;
}

}  // namespace verbena::node
