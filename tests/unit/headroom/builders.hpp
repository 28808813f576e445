#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "config/placement_file.hpp"
#include "derive/tracker.hpp"
#include "headroom/fit.hpp"
#include "model/placement.hpp"

namespace verbena::test {

inline CpuSet cpus(std::string_view list) { return CpuSet::parse(list).value(); }

// Two nodes of 48 CPUs, one of each the system's. `more` holds further members of the file.
inline std::string two_nodes(const std::string& workloads, const std::string& more = "") {
  return R"({"nodes": [{"id": 0, "cpus": "0-23,48-71"}, {"id": 1, "cpus": "24-47,72-95"}],
             "system_cpus": "0,24", "workloads": [)" +
         workloads + "]" + (more.empty() ? "" : ", " + more) + "}";
}

inline CpuHeadroom headroom_of(const std::string& file, CpuModel model = CpuModel::verbena) {
  const auto machine = parse_placement_file(file);
  EXPECT_TRUE(machine) << machine.error().message;
  return cpu_headroom(machine.value(), model).value();
}

inline std::vector<double> by_node(const CpuHeadroom& cpu) {
  std::vector<double> figures;
  for (const NodeHeadroom& node : cpu.nodes) figures.push_back(node.headroom);
  return figures;
}

// A live machine of two nodes, CPUs 0-7 and 8-15 in cores of two, sampled one second apart.
class LiveNode {
 public:
  LiveNode() {
    Topology topology{.nodes = {{0, cpus("0-7")}, {1, cpus("8-15")}}};
    placement.ticks = std::vector<CpuTicks>();
    for (unsigned cpu = 0; cpu < 16; ++cpu) {
      if (cpu % 2 == 0) topology.cores.push_back(cpus(std::to_string(cpu) + "-" + std::to_string(cpu + 1)));
      placement.earlier_ticks.push_back({cpu, 0, 0});
      placement.ticks->push_back({cpu, 0, 100});
    }
    placement.topology = topology;
    placement.cgroups = CgroupTree();
    placement.rdma_limits = std::vector<CgroupLimit>();
    placement.own_cgroup = std::string("/batch/job");
    placement.memlock_bytes = 8 * kMiB;
    placement.available_memory_bytes = 64 * kGiB;
  }

  // Its use shows in its own counter only; see busy().
  Cgroup& add(std::string path, std::string job, std::string_view list, double usage) {
    return placement.cgroups->groups.emplace_back(
        Cgroup{.path = std::move(path),
               .job = std::move(job),
               .cpus = cpus(list),
               .pinned = list != "0-15",
               .cpu_time = CpuTime{MonoTime(std::chrono::seconds(1)), from_seconds(usage)},
               .earlier_cpu_time = CpuTime{}});
  }

  void busy(std::string_view list, unsigned percent = 100) {
    for (const unsigned cpu : cpus(list).members()) placement.ticks->at(cpu) = {cpu, percent, 100 - percent};
  }

  // A 400 Gb/s NIC that can have 1000 of each object and has 10.
  Device& add_nic(const std::string& name, int numa_node, double transmit_gbps = 0) {
    const auto sample = [](int second, double gbps) {
      return CounterSample{
          .time = MonoTime(std::chrono::seconds(second)),
          .counters = {{"counters/port_rcv_data", std::uint64_t{0}},
                       {"counters/port_xmit_data", static_cast<std::uint64_t>(gbps * 1e9 / 32)}}};
    };
    Device device{.name = name};
    device.pci = PciFunction{.link = {.address = "0000:" + name + ":00.0", .speed_gts = 32.0, .width = 16U},
                             .numa_node = numa_node};
    device.limits = DeviceLimits{.max_cq = 1000, .max_qp = 1000, .max_mr = 1000};
    device.ports.push_back({.state = PortState::active,
                            .rate_gbps = 400.0,
                            .counters = sample(2, transmit_gbps),
                            .earlier = sample(1, 0)});
    resources.devices.push_back({.name = name});
    resources.devices.back().counts.values.fill(std::uint64_t{10});
    return devices.emplace_back(std::move(device));
  }

  void limit(const std::string& cgroup, const std::string& device, std::uint64_t most, std::uint64_t used) {
    placement.rdma_limits->push_back({cgroup, device, kUnlimited, most, std::uint64_t{1}, used});
  }

  Snapshot snapshot() const {
    return {.devices = devices,
            .resources = std::make_shared<ResourceSet>(resources),
            .placement = std::make_shared<Placement>(placement)};
  }
  HeadroomReport report() const { return headroom_report(*derive_node(snapshot()), settings); }
  CpuHeadroom cpu() const { return report().cpu.optional().value(); }
  std::vector<Workload> workloads() const { return cpu().machine.workloads; }

  Placement placement;
  std::vector<Device> devices;
  ResourceSet resources;
  HeadroomSettings settings;
};

}  // namespace verbena::test
