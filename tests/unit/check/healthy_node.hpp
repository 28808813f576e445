#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "derive/tracker.hpp"
#include "faults/judge.hpp"
#include "model/caller.hpp"
#include "model/inventory.hpp"
#include "model/resource_set.hpp"
#include "model/trials.hpp"

namespace verbena::test {

inline std::string text(const char* literal) { return literal; }

inline Netdev netdev(const std::string& name, std::vector<IpAddress> addresses = {}) {
  return {name, true, true, text("02:00:5e:00:00:01"), 4200U, 400.0, {}, std::move(addresses)};
}

inline CounterSample counter_sample(int second, std::uint64_t symbol_errors = 0, std::uint64_t discards = 0) {
  return {MonoTime(std::chrono::seconds(second)),
          {{"counters/port_xmit_discards", discards}, {"counters/symbol_error", symbol_errors}}};
}

// A node on which every check passes: RoCE devices mlx5_0 and mlx5_1, InfiniBand's mlx5_2, a bond mlx5_3, an
// NPU and a GPU, with the trials of a run that had a peer and a soak.
class HealthyNode {
 public:
  HealthyNode() {
    base_.time = WallTime(std::chrono::seconds(1'800'000'000));  // 2027-01-15
    base_.host = {
        .hostname = text("gpu001"), .kernel = text("6.1.0-30-amd64"), .architecture = text("x86_64")};
    for (unsigned index = 0; index < 4; ++index) add_nic(index);
    roce(3).bond = Bond{*roce(3).netdev, text("802.3ad"), {{netdev("p0"), true}, {netdev("p1"), true}}};
    add_npu();
    caller.process = CallerProcess{1000U, kUnlimited, false, std::vector<CgroupCap>()};
    caller.launchers = std::vector<Launcher>{{"slurmd", 40, kUnlimited}};
    caller.gpu = GpuSetup{{{"0000:80:00.0", "nvidia", text("nvidia"), text("identity")}},
                          {{"0000:7f:00.0", 0U}},
                          "nvidia_peermem",
                          false};
    caller.qos = std::map<std::string, Reading<NetdevQos>>{{"eth0", NetdevQos{1U << 3U, {{0, 0}, {26, 3}}}}};
    set("NCCL_IB_TC", "106");
    base_.host.uptime = Duration(std::chrono::hours(24));
    const PathEnd end{4096, "ethernet", "roce_v2"};
    trials.peers = {{.peer = "gpu002:7471", .is_server = true, .reach = Duration(1000)},
                    {"gpu002:7471", true, "mlx5_0/1", "198.51.100.1", "198.51.100.2", {}, kMoved, end, end}};
    trials.soaked = true;
    trials.least_soak_gbps = 300;
  }

  Device& device(std::size_t index) { return base_.devices.at(index); }
  Port& roce(std::size_t index) { return device(index).ports.front(); }
  Port& infiniband() { return device(2).ports.front(); }
  Device& npu() { return device(4); }
  Snapshot& base() { return base_; }
  void set(const std::string& name, const std::string& value) {
    std::erase_if(caller.process->settings, [&](const JobSetting& setting) { return setting.name == name; });
    caller.process->settings.push_back({name, value});
  }
  // Lists every port, and gives the entry of mlx5_0.
  InventoryAdapter& expect_all() {
    for (const Device& each : base_.devices) inventory.adapters.push_back({.ports = {{each.name}}});
    return inventory.adapters.front();
  }

  Snapshot snapshot() const {
    Snapshot whole = base_;
    for (Device& each : whole.devices) each.key = each.name;
    if (!whole.devices.empty()) whole.devices.front().cables = std::make_shared<std::vector<Cable>>(1, cable);
    whole.kernel_log = std::make_shared<Reading<std::vector<KernelEvent>>>(kernel_log);
    whole.caller = std::make_shared<Caller>(caller);
    whole.resources = std::make_shared<ResourceSet>(resources);
    return whole;
  }
  std::shared_ptr<const NodeState> state() const {
    return derive_node(
        snapshot(),
        {.inventory = inventory.adapters.empty() ? nullptr : std::make_shared<Inventory>(inventory),
         .filter = filter,
         .for_caller = true});
  }
  Verdict verdict() const {
    JudgeOptions options = settings;
    options.trials = &trials;
    return judge(*state(), options);
  }
  std::vector<Finding> run() const { return verdict().findings; }

  Caller caller{
      .device_nodes = DeviceNodes{{{"rdma_cm", NodeAccess::usable}}},
      .verbs_devices = std::vector<std::string>(),
      .network = NetworkSetup{.arp_ignore = std::map<std::string, unsigned>(), .routing = Routing()}};
  // Of mlx5_0.
  Cable cable{.was_up = true,
              .module = Transceiver{.serial = "A1",
                                    .celsius = 50,
                                    .lanes = {{1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {4, 0, 0}},
                                    .celsius_limits = {75, -5, 70, 0},
                                    .rx_limits = {5, -12, 4, -9},
                                    .tx_limits = {5, -8, 2, -6}},
              .fec_mode = text("rs"),
              .neighbour = Neighbour{"leaf07", "Ethernet12", "", 9216, 1U << 3U},
              .ber_since_clear = 1e-8};
  Reading<std::vector<KernelEvent>> kernel_log = std::vector<KernelEvent>();
  ResourceSet resources;
  Inventory inventory;
  Trials trials;
  DeviceFilter filter;
  JudgeOptions settings;

 private:
  static inline const Moved kMoved{kMiB, 0, 45e9};

  static Port nic_port(unsigned index) {
    Port port{.state = PortState::active,
              .physical_state = text("link_up"),
              .rate_gbps = 400.0,
              .counters = counter_sample(2),
              .earlier = counter_sample(1),
              .link_layer = index == 2 ? LinkLayer::infiniband : LinkLayer::ethernet,
              .guid = text("0200:5eff:fe00:0001"),
              .sm_lid = 1U,
              .active_mtu = 4096U,
              .max_mtu = 4096U};
    const std::string name = fmt::format("eth{}", index);
    const std::string local = "fe80:0000:0000:0000:0200:5eff:fe00:0001";
    const std::string ipv4 = fmt::format("0000:0000:0000:0000:0000:ffff:c633:64{:02x}", 64 * index + 1);
    port.pkeys = std::vector<Pkey>{{0, 0xffff}};
    port.gids = std::vector<Gid>{{0, local, GidType::v1, name}};
    port.netdev = netdev(name, {{fmt::format("198.51.100.{}", 64 * index + 1), 26}});
    if (index == 2) return port;
    port.gids->insert(port.gids->end(), {{1, local, GidType::roce_v2, name},
                                         {2, ipv4, GidType::v1, name},
                                         {3, ipv4, GidType::roce_v2, name}});
    return port;
  }

  void add_nic(unsigned index) {
    const std::string name = fmt::format("mlx5_{}", index);
    const std::string node = fmt::format("uverbs{}", index);
    const auto link = [index](int device) {
      return PciLink{fmt::format("0000:1{}:0{}.0", index, device), 32.0, 16U, 32.0, 16U};
    };
    base_.devices.push_back({.name = name,
                             .driver = text("mlx5_core"),
                             .firmware = text("28.41.1000"),
                             .node_type = text("ca"),
                             .model = text("MT4129"),
                             .verbs_node = node,
                             .pci = PciFunction{link(0), {link(1), link(2), link(3)}},
                             .limits = DeviceLimits{1000, 1000, 1000, 1000, 0, kGiB},
                             .ports = {nic_port(index)}});
    caller.device_nodes->nodes[node] = NodeAccess::usable;
    caller.verbs_devices->push_back(name);
    caller.network->device_names.push_back(name);
    resources.devices.push_back({name});
    resources.devices.back().counts.values.fill(std::uint64_t{1});
    trials.opens[name] = {};
    trials.loopbacks[name + "/1"] = kMoved;
    trials.self_pings[name + "/1"] = Duration(1000);
    trials.soaks[name + "/1"] = {"", kMoved, counter_sample(3), counter_sample(9)};
  }

  void add_npu() {
    const Port port{
        .state = PortState::active,
        .rate_gbps = 200.0,
        .netdev = netdev("npu5", {{"203.0.113.6", 24}}),
        .attributes = {{"net_health", text("Success")}, {"configured_address", text("203.0.113.6")}}};
    base_.devices.push_back({.name = "npu5",
                             .in_kernel = false,
                             .driver = text("ascend"),
                             .attributes = {{"health", text("OK")}},
                             .ports = {port}});
  }

  Snapshot base_;
};

// As `check` judges it, without trials.
inline Verdict checked(Snapshot snapshot, const JudgeOptions& options = {}) {
  return judge(*derive_node(std::move(snapshot), {.for_caller = true}), options);
}

// "fail port.state mlx5_0/1" for each finding that is neither a pass nor a skip.
inline std::vector<std::string> amiss(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    if (finding.status == CheckStatus::pass || finding.status == CheckStatus::skip) continue;
    lines.push_back(fmt::format("{} {} {}", to_string(finding.status), finding.id, finding.subject));
  }
  return lines;
}

}  // namespace verbena::test
