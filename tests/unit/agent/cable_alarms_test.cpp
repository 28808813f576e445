#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "faults/judge.hpp"
#include "store/alarm_file.hpp"
#include "store/published_cables.hpp"
#include "unit/agent/simulated_node.hpp"

namespace verbena::test {
namespace {

using testing::HasSubstr;

class CabledNode : public SimulatedNode {
 public:
  CabledNode() {
    port().link_layer = LinkLayer::ethernet;
    port().netdev = Netdev{.name = "eth0", .up = true, .carrier = true, .speed_gbps = 400.0};
    cable.module = Transceiver{.vendor = "ACME",
                               .serial = "A1",
                               .celsius = 50,
                               .lanes = {{1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {4, 0, 0}},
                               .rx_limits = {5, -12, 4, -9}};
    cable.neighbour = Neighbour{"leaf07", "Ethernet12"};
    cable.fec_mode = std::string("rs");
    cable.was_up = true;
    read_cable();
  }

  void read_cable() { device().cables = std::make_shared<std::vector<Cable>>(1, cable); }
  void dim(std::size_t lane, double dbm) {
    cable.module->lanes.at(lane - 1).rx_dbm = dbm;
    read_cable();
  }
  void lose_link() {
    port().state = PortState::down;
    port().netdev->down_reason = "Bad signal integrity";
    cable.neighbour = {};
    cable.was_up = false;
    for (std::size_t lane = 1; lane <= 4; ++lane) dim(lane, kNoLightDbm);
  }
  Lines run_day(double ber) {
    Lines lines;
    for (int hour = 0; hour < 24; ++hour) {
      corrected_ += static_cast<std::uint64_t>(ber * 400e9 * 3600);
      counters["ethtool/fec.corrected_bits"] = corrected_;
      std::ranges::copy(step(1h), std::back_inserter(lines));
    }
    return lines;
  }
  // Through the file, and a boot.
  void reboot() {
    watcher = Watcher(decode_alarm_state(encode_alarm_state({watcher.memory()}))->memory);
    snapshot.host.boot_id = "boot at " + format_time(snapshot.time);
  }

  Cable cable;

 private:
  std::uint64_t corrected_ = 0;
};

TEST(CableAlarms, ADimLaneWarnsFirstAndTheLostLinkCarriesAllThatWasSeen) {
  CabledNode node;
  EXPECT_EQ(node.steps(2), Lines());
  node.dim(3, -10);
  EXPECT_EQ(node.step(), Lines{"fired optical_power mlx5_0/1"});
  EXPECT_EQ(node.last.verdict.result, CheckStatus::pass);
  node.reboot();
  node.lose_link();
  EXPECT_EQ(node.steps(60), Lines{"fired link_down mlx5_0/1"});
  EXPECT_THAT(node.last.firing.back().summary,
              HasSubstr("Bad signal integrity; the far end was leaf07 port Ethernet12"));
  const auto light = std::ranges::find(node.last.verdict.findings, "optical_power", &Finding::alarm);
  EXPECT_EQ(light->observed, "before the link fell: lane 3 receives -10.0 dBm");
}

TEST(CableAlarms, LightThatWasReadWhileTheLinkWasDownIsNotHeldAgainstIt) {
  CabledNode node;
  node.step();
  node.lose_link();
  node.step();
  node.port().state = PortState::active;
  EXPECT_EQ(node.step(), Lines{"resolved link_down mlx5_0/1"});
  EXPECT_EQ(node.last.verdict.result, CheckStatus::pass);
}

TEST(CableAlarms, AModuleThatCannotBeReadKeepsItsAlarmAndAMendedOneResolves) {
  CabledNode node;
  const Cable sound = node.cable;
  node.dim(1, -13);
  node.step();
  node.cable.module = kUnreadable;
  node.read_cable();
  EXPECT_EQ(node.steps(60), Lines());
  node.cable = sound;
  node.read_cable();
  EXPECT_EQ(node.steps(60), Lines{"resolved optical_power mlx5_0/1"});
}

void set_pfc(CabledNode& node, Reading<NetdevQos> qos) {
  const auto caller = std::make_shared<Caller>();
  caller->qos = std::map<std::string, Reading<NetdevQos>>{{"eth0", std::move(qos)}};
  node.snapshot.caller = caller;
}

std::vector<CheckStatus> statuses_of(const CabledNode& node, const std::string& check) {
  std::vector<CheckStatus> statuses;
  for (const Finding& finding : judge(*node.last.node, {.only = {check}}).findings)
    statuses.push_back(finding.status);
  return statuses;
}

TEST(CableAlarms, APfcMismatchOutlastsDcbThatCannotBeRead) {
  CabledNode node;
  node.cable.neighbour->pfc_priorities = 8;
  node.read_cable();
  set_pfc(node, NetdevQos{16});
  EXPECT_EQ(node.steps(60), Lines{"fired pfc_mismatch mlx5_0/1"});
  set_pfc(node, kUnreadable);
  EXPECT_EQ(node.steps(60), Lines());
  set_pfc(node, NetdevQos{8});
  EXPECT_EQ(node.steps(60), Lines{"resolved pfc_mismatch mlx5_0/1"});
}

TEST(CableAlarms, ASwitchThatIsOnlyRememberedCanDifferButCannotPass) {
  CabledNode node;
  node.port().netdev->mtu = 4200U;
  node.cable.neighbour = Neighbour{"leaf07", "Ethernet12", "", 9216, 8};
  node.read_cable();
  set_pfc(node, NetdevQos{8});
  node.step();
  EXPECT_EQ(statuses_of(node, "cable.switch"), std::vector(2, CheckStatus::pass));
  for (const auto& [cause, status] :
       {std::pair(Cause::unsupported, CheckStatus::skip), {Cause::timed_out, CheckStatus::unknown}}) {
    node.cable.neighbour = Error{cause};
    node.read_cable();
    node.step();
    EXPECT_EQ(statuses_of(node, "cable.switch"), std::vector(2, status));
  }
  node.port().netdev->mtu = 9500U;
  node.step();
  EXPECT_EQ(statuses_of(node, "cable.switch").back(), CheckStatus::warn);
}

TEST(CableAlarms, AMemberWhoseCarrierCannotBeReadIsNeitherUpNorDown) {
  CabledNode node;
  const Netdev member{.name = "p0", .up = true, .carrier = kUnreadable, .down_reason = "No cable"};
  node.port().bond = Bond{*node.port().netdev, std::string("802.3ad"), {{member, true}}};
  node.cable.member = "p0";
  node.read_cable();
  node.step();
  const CableView& cable = node.last.node->ports.at(0).cables.at(0);
  EXPECT_FALSE(cable.is_up() || cable.is_down() || cable.down_reason());
  EXPECT_EQ(statuses_of(node, "cable.module"), std::vector{CheckStatus::unknown});
}

TEST(CableAlarms, AModuleThatIsPartReadKeepsItsAlarmsAndItsLastLight) {
  CabledNode node;
  node.cable.module->celsius_limits.high_warning = 40;
  node.dim(1, -13);
  EXPECT_EQ(node.step().size(), 2U);
  node.cable.module = Transceiver{.vendor = "ACME", .serial = "A1", .celsius = 50, .unread = kUnreadable};
  node.read_cable();
  EXPECT_EQ(node.steps(60), Lines());
  EXPECT_EQ(node.last.node->ports.at(0).cables.at(0).past->module->lanes.at(0).rx_dbm, -13);
}

TEST(CableAlarms, AModuleSwappedWhileTheNodeWasOffWarnsForAnHour) {
  CabledNode node;
  node.step();
  node.reboot();
  node.cable.module->serial = "B2";
  node.read_cable();
  EXPECT_EQ(node.steps(59, 1min), Lines{"fired module_swapped mlx5_0/1"});
  EXPECT_THAT(node.last.firing.at(0).summary, HasSubstr("serial B2 replaced ACME, serial A1"));
  EXPECT_EQ(node.steps(5, 1min), Lines{"resolved module_swapped mlx5_0/1"});
}

TEST(CableAlarms, ARateThatClimbsOverDaysWarnsAndOneThatWandersDoesNot) {
  CabledNode node;
  for (const double ber : {1e-9, 2e-9, 1e-9, 1e-9}) EXPECT_EQ(node.run_day(ber), Lines());
  node.reboot();
  Lines lines;
  for (const double ber : {1e-8, 2e-7, 9e-7}) std::ranges::copy(node.run_day(ber), std::back_inserter(lines));
  EXPECT_EQ(lines, Lines{"fired ber_climbing mlx5_0/1"});

  CabledNode steady;
  for (int day = 0; day < 20; ++day) EXPECT_EQ(steady.run_day(day % 2 == 0 ? 1e-6 : 3e-6), Lines());
  EXPECT_EQ(steady.watcher.memory().devices.at(0).ports.at(0).cables.at(0)->days.size(), 14U);
}

TEST(CableAlarms, NoiseInTheLightIsNotWorthSaving) {
  CabledNode node;
  node.step();
  const AlarmMemory before = node.watcher.memory();
  for (int i = 0; i < 20; ++i) {
    node.cable.module->celsius = 50 + i % 3;
    node.dim(2, i % 2 == 0 ? 0.2 : -0.2);
    node.step();
  }
  EXPECT_TRUE(node.watcher.memory() == before);
}

TEST(PublishedCables, StandInForWhatWasRefusedWhileTheyAreFresh) {
  const std::string path = testing::TempDir() + "/cables-" + std::to_string(getpid());
  CabledNode root;
  ASSERT_TRUE(publish_cables(root.snapshot, path));
  const auto far_end_after = [&path](Duration time) {
    SimulatedNode user;
    user.pass(time);
    user.port().link_layer = LinkLayer::infiniband;
    user.device().cables = std::make_shared<std::vector<Cable>>(1, Cable{.neighbour = Error{Cause::denied}});
    PublishedCables(path).add_to(user.snapshot);
    return user.device().cables->at(0).neighbour.optional().value_or(Neighbour()).name;
  };
  EXPECT_EQ(far_end_after(5min), "leaf07");
  EXPECT_EQ(far_end_after(1h), "");
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace verbena::test
