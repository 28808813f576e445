#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "alarms/watcher.hpp"
#include "model/resource_set.hpp"

namespace verbena::test {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

inline const Error kUnreadable{Cause::failed, "Invalid argument"};

// A node with one active port, mlx5_0/1, whose time the test moves on.
class SimulatedNode {
 public:
  SimulatedNode() {
    snapshot.monotonic = MonoTime(24h);
    snapshot.time = WallTime(1000h);
    snapshot.host.uptime = Duration(24h);
    add_device("mlx5_0", "pci:0");
  }

  void add_device(const std::string& name, const std::string& key) {
    snapshot.devices.push_back(
        {.name = name, .key = key, .ports = {{.state = PortState::active, .rate_gbps = 400.0}}});
  }
  Device& device() { return snapshot.devices.at(0); }
  Port& port() { return device().ports.at(0); }

  // Takes a new sample of `counters`, `step` later.
  void sample(Duration step = 5s) {
    pass(step);
    if (snapshot.devices.empty() || device().ports.empty()) return;
    if (port().counters.time != MonoTime()) port().earlier = port().counters;
    port().counters = {.time = snapshot.monotonic};
    for (const auto& [name, value] : counters) port().counters.counters.edit().push_back({name, value});
  }
  void pass(Duration step) {
    snapshot.monotonic += step;
    snapshot.time += step;
    if (snapshot.host.uptime) *snapshot.host.uptime += step;
  }

  // The events of one round, as "fired link_down mlx5_0/1".
  Lines judge() {
    Lines lines;
    last = watcher.update(snapshot);
    for (const AlarmEvent& event : last.events)
      lines.push_back(std::string(to_string(event.change)) + " " + event.alarm.rule + " " +
                      event.alarm.subject());
    return lines;
  }
  Lines step(Duration length = 5s) {
    sample(length);
    return judge();
  }
  Lines steps(int count, Duration length = 5s) {
    Lines lines;
    for (int i = 0; i < count; ++i) std::ranges::copy(step(length), std::back_inserter(lines));
    return lines;
  }
  void restart() { watcher = Watcher(watcher.memory()); }
  void expect(InventoryPort port) {
    watcher.configure(
        {},
        {.inventory = std::make_shared<Inventory>(Inventory{.adapters = {{.ports = {std::move(port)}}}})});
  }

  // Makes `holdings` the device's, as read now.
  void hold(Holdings holdings) {
    holdings.time = snapshot.monotonic;
    DeviceResources resources{.name = device().name, .key = device().key, .time = snapshot.monotonic};
    for (const ResourceKind kind : kResourceKinds)
      resources.counts[kind] = std::uint64_t{holdings.objects[kind].size()};
    resources.holdings = std::make_shared<Holdings>(std::move(holdings));
    snapshot.resources = std::make_shared<ResourceSet>(ResourceSet{{resources}});
  }

  Snapshot snapshot;
  std::map<std::string, Reading<std::uint64_t>> counters;
  Watcher watcher;
  Round last;
};

// Adds a process of the Slurm job `pid`, which holds so many memory regions.
inline Holdings with_process(Holdings holdings, std::uint32_t pid, std::size_t regions) {
  const auto index = static_cast<std::uint32_t>(holdings.owners.size());
  holdings.owners.push_back(
      {.pid = pid,
       .start_ticks = std::uint64_t{7},
       .command = std::string("train"),
       .cgroup = "/system.slice/slurmstepd.scope/job_" + std::to_string(pid) + "/step_0",
       .pinned_bytes = std::uint64_t{4096 * regions},
       .memlock_bytes = kUnlimited});
  auto& objects = holdings.objects[ResourceKind::mr];
  objects.insert(objects.end(), regions, {.owner = index, .size = 4096});
  return holdings;
}

}  // namespace verbena::test
