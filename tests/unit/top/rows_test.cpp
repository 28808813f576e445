#include <gtest/gtest.h>

#include "derive/tracker.hpp"
#include "model/resource_set.hpp"
#include "render/top/owner_rows.hpp"
#include "render/top/port_rows.hpp"

namespace verbena::top {
namespace {

MonoTime at_second(int second) { return MonoTime(std::chrono::seconds(second)); }

// A 400 Gb/s port whose one counter moved between the given second and the one before.
Snapshot moved(const std::string& counter, std::uint64_t before, std::uint64_t after, int second = 1) {
  Port port{.state = PortState::active, .rate_gbps = 400.0};
  port.counters = {at_second(second), {{counter, after}}};
  port.earlier = CounterSample{at_second(second - 1), {{counter, before}}};
  return {.devices = {{.name = "mlx5_0", .key = "pci:1", .ports = {port}}}};
}

Snapshot holding(std::size_t regions, int second, std::uint32_t pid = 7) {
  auto holdings = std::make_shared<Holdings>();
  holdings->time = at_second(second);
  holdings->owners = {
      {.pid = pid, .command = std::string("train"), .cgroup = std::string("/slurm/uid_0/job_42")}};
  for (std::uint32_t id = 0; id < regions; ++id) {
    holdings->objects[ResourceKind::mr].push_back({.id = id, .size = 1024});
  }
  auto resources = std::make_shared<ResourceSet>();
  resources->devices.push_back({.name = "mlx5_0", .holdings = holdings});
  return {.resources = resources};
}

TEST(TopPortRows, BytesGiveBitsAndAShareOfTheLink) {
  const Flow flow =
      PortRows().update(*derive_node(moved("counters/port_xmit_data", 0, 3'125'000'000)))[0].transmit;
  EXPECT_EQ(flow.rate.text, "100 Gb/s");
  EXPECT_EQ(flow.link_share, 0.25);
}

TEST(TopPortRows, ADeviceThatCountsNoBytesShowsPackets) {
  const PortRow row = PortRows().update(*derive_node(moved("hw_counters/sent_pkts", 100, 600)))[0];
  EXPECT_EQ(row.transmit.rate.text, "500 p/s");
  EXPECT_FALSE(row.transmit.link_share);
  EXPECT_EQ(row.pause.text, "-");
}

TEST(TopPortRows, PausedTimeIsAShare) {
  EXPECT_EQ(
      PortRows().update(*derive_node(moved("ethtool/rx_prio3_pause_duration", 0, 250'000)))[0].pause.text,
      "25.0%");
}

TEST(TopPortRows, HistoryOutlivesARenameAndHasGapsForResetsAndLateReads) {
  PortRows rows;
  rows.update(*derive_node(moved("hw_counters/sent_pkts", 0, 10, 1)));
  rows.update(*derive_node(moved("hw_counters/sent_pkts", 10, 2, 2)));
  Snapshot renamed = moved("hw_counters/sent_pkts", 2, 7, 3);
  renamed.devices[0].name = "rail0";
  rows.update(*derive_node(renamed));
  const PortRow late = rows.update(*derive_node(renamed))[0];
  EXPECT_EQ(late.transmit.history, (Samples{10, std::nullopt, 5, std::nullopt}));
  EXPECT_EQ(late.transmit.rate.text, "?");
}

TEST(TopPortRows, AHungDeviceIsNotActive) {
  Snapshot snapshot = moved("hw_counters/sent_pkts", 0, 10);
  snapshot.devices[0].failure = Error{Cause::timed_out};
  const PortRow row = PortRows().update(*derive_node(snapshot))[0];
  EXPECT_EQ(row.state.text, "hung");
  EXPECT_FALSE(row.is_active);
  EXPECT_EQ(row.transmit.rate.text, "?");
}

TEST(TopOwnerRows, GrowthIsOverTheLastMinuteAndNoneForANewcomer) {
  OwnerRows rows;
  const auto growth = [&rows](const Snapshot& snapshot) {
    Screen screen;
    rows.update(*derive_node(snapshot), screen);
    return screen.processes.at(0)[OwnerColumn::growth].number;
  };
  EXPECT_EQ(growth(holding(10, 0)), std::nullopt);
  EXPECT_EQ(growth(holding(25, 30)), 30);
  EXPECT_EQ(growth(holding(25, 60)), 15);
  EXPECT_EQ(growth(holding(25, 90)), 0);
  EXPECT_EQ(growth(holding(99, 120, 8)), std::nullopt);
}

TEST(TopOwnerRows, AJobShowsItsProcessesAndBytes) {
  Screen screen;
  OwnerRows().update(*derive_node(holding(3, 0)), screen);
  ASSERT_EQ(screen.jobs.size(), 1U);
  EXPECT_EQ(screen.jobs[0][OwnerColumn::job].cell.text, "slurm:42");
  EXPECT_EQ(screen.jobs[0][OwnerColumn::pid].number, 1);
  EXPECT_EQ(screen.jobs[0][OwnerColumn::mr_bytes].cell.text, "3 KiB");
}

}  // namespace
}  // namespace verbena::top
