#include "headroom/report.hpp"

#include "base/enum_names.hpp"
#include "headroom/live.hpp"

namespace verbena {
namespace {

void add_device_problems(const RdmaHeadroom& device, std::vector<Problem>& problems) {
  if (device.numa_node.failed()) problems.push_back({device.device, device.numa_node.error().text()});
  for (const PortHeadroom& port : device.ports) {
    const Reading<double>& figure =
        port.transmit.headroom_gbps ? port.receive.headroom_gbps : port.transmit.headroom_gbps;
    if (figure.failed()) problems.push_back({port_name(device.device, port.port), figure.error().text()});
  }
  for (const ObjectHeadroom& objects : device.objects) {
    if (!objects.headroom().failed()) continue;
    problems.push_back({device.device, objects.headroom().error().text()});
    break;
  }
}

HeadroomReport rdma_report(const NodeState& node, const HeadroomSettings& settings) {
  const Snapshot& snapshot = node.snapshot;
  HeadroomReport report{.rdma = rdma_headroom(node, settings),
                        .rdma_complete = snapshot.discovery_problems.empty(),
                        .rdma_target = settings.rdma_target,
                        .cgroup = borrower_cgroup(snapshot, settings),
                        .problems = snapshot.discovery_problems};
  std::vector<const RdmaHeadroom*> all;
  for (const RdmaHeadroom& device : report.rdma) {
    all.push_back(&device);
    const std::optional<Error>& failure = snapshot.find_device(device.device)->failure;
    failure ? report.problems.push_back({device.device, failure->text()})
            : add_device_problems(device, report.problems);
  }
  if (report.rdma_complete) report.gbps = combined_gbps(all, report.rdma_target);
  return report;
}

// What the CPU figure did without.
void add_placement_problems(const Placement& placement, std::vector<Problem>& problems) {
  if (const Topology& topology = *placement.topology; topology.siblings_failure) {
    problems.push_back({"cpu", topology.siblings_failure->text() + "; the SMT siblings of CPUs " +
                                   topology.unknown_siblings.text() + " are not known"});
  }
  if (placement.kubelet.failed()) {
    problems.push_back(
        {"kubelet", placement.kubelet.error().text() + "; pods' CPUs are taken from their cgroups"});
  }
  if (!placement.cgroups) {
    problems.push_back(
        {"cgroups", placement.cgroups.error().text() + "; no workload could be looked for there"});
    return;
  }
  for (const Error& closed : placement.cgroups->closed) problems.push_back({"cgroups", closed.text()});
}

std::optional<Error> why_cgroups_are_hidden(const Placement& placement) {
  if (!placement.cgroups) return placement.cgroups.error();
  const std::vector<Error>& closed = placement.cgroups->closed;
  return closed.empty() ? std::nullopt : std::optional(closed.front());
}

}  // namespace

std::string_view to_string(UsageSource source) {
  return EnumNames<UsageSource, 3>{{"measured", "requests", "file"}}.name(source);
}

HeadroomReport headroom_report(const NodeState& node, const HeadroomSettings& settings) {
  const Snapshot& snapshot = node.snapshot;
  HeadroomReport report = rdma_report(node, settings);
  if (!snapshot.placement) {
    report.cpu = Error{Cause::not_read, "this source does not show NUMA nodes or cgroups"};
  } else if (auto machine = live_machine(*snapshot.placement, settings)) {
    report.source = machine->busy_cpus ? UsageSource::measured : UsageSource::requests;
    report.cpu = cpu_headroom(std::move(*machine), settings.model);
    report.hidden_cgroups = why_cgroups_are_hidden(*snapshot.placement);
    add_placement_problems(*snapshot.placement, report.problems);
  } else {
    report.cpu = machine.error();
  }
  if (!report.cpu) report.problems.insert(report.problems.begin(), {"cpu", report.cpu.error().text()});
  return report;
}

Result<HeadroomReport> what_if_report(Machine machine, const NodeState& node,
                                      const HeadroomSettings& settings) {
  HeadroomReport report = rdma_report(node, settings);
  report.source = UsageSource::file;
  report.cpu = cpu_headroom(std::move(machine), settings.model);
  if (!report.cpu) return invalid(report.cpu.error().message);
  return report;
}

}  // namespace verbena
