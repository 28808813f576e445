// One verdict: on generated GPU hosts, every view names the same faults, and ports that carry no job change
// none.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "alarms/watcher.hpp"
#include "render/checks/check_report.hpp"
#include "unit/check/healthy_node.hpp"

namespace verbena::test {
namespace {

using Names = std::multiset<std::string>;

class GeneratedHost {
 public:
  explicit GeneratedHost(unsigned seed) : random_(seed) {
    snapshot_.host = {.kernel = text("6.8.0"), .uptime = Duration(std::chrono::hours(9))};
    snapshot_.monotonic = MonoTime(std::chrono::seconds(2));
    const bool has_gpus = one_in(2);
    const bool roce = one_in(2);
    for (unsigned left = 1 + draw(8); left > 0; --left) {
      Device& rail = add_card(roce, 400, "MT4129");
      if (has_gpus) add_gpu_beside(bus_.back());
      if (one_in(3)) spoil(rail);
    }
    for (unsigned left = draw(3); left > 0; --left) {
      Device& front = add_card(true, 25, "MT4127");
      snapshot_.host.default_route_netdevs = std::vector{front.ports[0].netdev->name};
      if (one_in(3)) spoil(front);
    }
  }

  // Each kind of port that roles.md calls unused or internal, in any state that leaves it so.
  void add_idle_port() {
    const Device first = snapshot_.devices[0];
    const BusFunction first_function = bus_[0];
    const unsigned kind = draw(4);
    Device& device = add_card(kind >= 2 || first.ports[0].link_layer.is(LinkLayer::ethernet), 100, "MT4129");
    Port& port = device.ports[0];
    if (kind == 0) {
      bus_.back().manages_nvlink = true;
      if (one_in(2)) spoil(device);
    } else if (kind == 1) {
      bus_.back() = first_function;
      bus_.back().link.address = device.pci->link.address = card_of(first) + fmt::format(".{}", ++spares_);
      port.state = PortState::down;
      port.physical_state = text("polling");
      forget_address(port);
    } else if (kind == 2) {
      bus_.pop_back();
      device.pci->physical_function = first.pci->link.address;
      forget_address(port);
    } else {
      port.lacks_gid_table = true;
      port.gids->clear();
    }
  }

  Snapshot snapshot() const {
    Snapshot whole = snapshot_;
    whole.pci = std::make_shared<PciBus>(PciBus{bus_});
    return whole;
  }

 private:
  unsigned draw(unsigned below) { return static_cast<unsigned>(random_() % below); }
  bool one_in(unsigned count) { return draw(count) == 0; }

  static void forget_address(Port& port) {
    port.gids->resize(1);
    port.netdev->addresses->clear();
  }

  Device& add_card(bool roce, double gbps, const char* model) {
    const std::size_t index = snapshot_.devices.size();
    Device device = HealthyNode().device(roce ? 0 : 2);
    device.name = device.key = fmt::format("mlx5_{}", index);
    device.model = text(model);
    device.pci =
        PciFunction{{fmt::format("0000:{:02x}:00.0", 16 + index), 32.0, 16U, 32.0, gbps < 100 ? 8U : 16U}};
    device.pci->link.width = device.pci->link.max_width;
    Port& port = device.ports[0];
    port.rate_gbps = gbps;
    port.netdev = netdev(fmt::format("eth{}", index), {{fmt::format("10.{}.0.1", index), 24}});
    if (!roce) port.netdev->addresses->clear();
    bus_.push_back({.link = device.pci->link,
                    .kind = roce ? BusKind::ethernet : BusKind::infiniband,
                    .vendor = kMellanoxVendor,
                    .device = static_cast<unsigned>(gbps),
                    .driver = "mlx5_core",
                    .path = {fmt::format("pci{}", index), "root", "upstream", "nic"},
                    .has_rdma_device = true});
    return snapshot_.devices.emplace_back(std::move(device));
  }

  void add_gpu_beside(BusFunction function) {
    function.link.address[0] = '1';
    function.kind = BusKind::gpu;
    function.has_rdma_device = false;
    function.path.back() = "gpu";
    bus_.push_back(std::move(function));
  }

  void spoil(Device& device) {
    Port& port = device.ports[0];
    switch (draw(9)) {
      case 0: port.state = PortState::init; break;
      case 1: port.state = Error{Cause::failed, "Invalid argument"}; break;
      case 2: port.rate_gbps = *port.rate_gbps / 2; break;
      case 3: port.counters = counter_sample(2, 5000); break;
      case 4: port.active_mtu = 512U; break;
      case 5: device.pci->link.width = 2U; break;
      case 6: device.firmware = text("28.99.1000"); break;
      case 7: forget_address(port); [[fallthrough]];
      default: port.state = PortState::down; port.physical_state = text("polling");
    }
  }

  std::mt19937 random_;
  Snapshot snapshot_;
  std::vector<BusFunction> bus_;
  unsigned spares_ = 0;
};

Names problems_in(const Verdict& verdict) {
  Names names;
  for (const Finding& finding : verdict.findings) {
    if (finding.is_problem)
      names.insert(fmt::format("{} {} {}", to_string(finding.status), finding.id, finding.subject));
  }
  return names;
}

TEST(OneVerdict, StatusCheckAndTheAlarmsAgree) {
  std::set<std::string> rules;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Snapshot snapshot = GeneratedHost(seed).snapshot();
    const Verdict check = checked(snapshot);
    const Verdict status = judge(*derive_node(snapshot), {.keeps_passes = false});
    Watcher watcher;
    watcher.update(snapshot);
    Snapshot later = snapshot;
    later.monotonic += std::chrono::seconds(2);
    const Round round = watcher.update(later);
    ASSERT_EQ(problems_in(status), problems_in(check));
    ASSERT_EQ(problems_in(round.verdict), problems_in(check));
    ASSERT_TRUE(status.result == check.result && round.verdict.result == check.result);
    Names wanted;
    Names firing;
    for (const Finding& finding : check.findings) {
      if (finding.is_problem) wanted.insert(finding.alarm + " " + finding.subject);
    }
    for (const Alarm& alarm : round.firing) {
      firing.insert(alarm.rule + " " + alarm.subject());
      rules.insert(alarm.rule);
    }
    ASSERT_EQ(firing, wanted);
  }
  EXPECT_GE(rules.size(), 6U);
}

TEST(OneVerdict, AnUnusedOrInternalPortNeverChangesIt) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    GeneratedHost host(seed);
    const Verdict before = checked(host.snapshot());
    for (int added = 0; added < 3; ++added) {
      host.add_idle_port();
      const auto node = derive_node(host.snapshot(), {.for_caller = true});
      if (node->ports.back().is_watched()) break;
      const Verdict after = judge(*node);
      ASSERT_EQ(problems_in(after), problems_in(before))
          << seed << "\n"
          << render_check_table(*node, {.result = after.result}, {});
      ASSERT_EQ(after.result, before.result) << seed;
    }
  }
}

}  // namespace
}  // namespace verbena::test
