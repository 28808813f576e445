#include "history/recorder.hpp"

#include <gmock/gmock.h>

#include <random>

#include "derive/tracker.hpp"
#include "unit/history/records.hpp"

namespace verbena::history {
namespace {

class Recording : public testing::Test {
 protected:
  Recording() {
    snapshot.time = kNight;
    snapshot.devices.push_back({.name = "mlx5_0", .key = "pci:1"});
    snapshot.devices[0].ports.push_back({.state = PortState::active, .rate_gbps = 400.0});
    port().counters.counters = {{"counters/port_xmit_data", std::uint64_t{0}},
                                {"counters/port_xmit_wait", std::uint64_t{0}},
                                {"ethtool/rx_prio3_pause_duration", std::uint64_t{0}},
                                {"hw_counters/local_ack_timeout_err", std::uint64_t{0}},
                                {"hw_counters/roce_adp_retrans", std::uint64_t{0}}};
    recorder.observe(*derive_node(snapshot), present);
  }

  Port& port() { return snapshot.devices.at(0).ports.at(0); }

  // `rises` are added to the counters, in their order.
  void pass(Duration time, const std::vector<std::uint64_t>& rises = {}) {
    snapshot.time += time;
    snapshot.monotonic += time;
    if (!snapshot.devices.empty()) {
      port().earlier = port().counters;
      port().counters.time = snapshot.monotonic;
      for (std::size_t i = 0; i < rises.size(); ++i) *port().counters.counters.edit().at(i).value += rises[i];
    }
    recorder.observe(*derive_node(snapshot), present);
  }

  Period close() {
    recorder.close_periods();
    return recorder.take().periods.at(0);
  }

  std::vector<std::string> changes() {
    std::vector<std::string> lines;
    for (const Event& event : recorder.take().events)
      lines.push_back(event.kind + " " + event.state + ": " + event.message);
    return lines;
  }

  Snapshot snapshot;
  JobsByDevice present;
  Recorder recorder;
};

TEST_F(Recording, TheSampleAfterAJobLeftIsStillItsOwn) {
  present["mlx5_0"] = {"slurm:7"};
  pass(1s);
  close();
  present["mlx5_0"].clear();
  pass(1s, {0, 0, 0, 4});
  EXPECT_EQ(close().jobs, jobs({"slurm:7"}));
  pass(1s);
  EXPECT_EQ(close().jobs, jobs({}));
}

TEST_F(Recording, NamesEachCounterThatRoseButNoTrafficAndNoFlush) {
  pass(1s, {1000, 50, 0, 4});
  pass(1s, {1000, 50, 0, 8, 2});
  EXPECT_EQ(close().increases, (Increases{{"ack_timeouts", 12}, {"retransmits", 2}}));
  pass(1s, {1000});
  EXPECT_EQ(close().increases, Increases());
  port().counters.counters = {{"hw_counters/req_cqe_error", std::uint64_t{0}},
                              {"hw_counters/req_cqe_flush_error", std::uint64_t{0}}};
  pass(1s, {101, 100});
  EXPECT_EQ(close().increases, (Increases{{"requester_completion_errors", 1}}));
}

TEST_F(Recording, NotesTheDropsThatNoSampleSaw) {
  port().counters.counters = {{"counters/link_downed", std::uint64_t{0}}};
  pass(1s, {3});
  EXPECT_EQ(changes(),
            std::vector<std::string>{"port 3: the link went down and came back between two samples"});
  port().state = PortState::down;
  pass(1s, {1});
  EXPECT_EQ(changes(), std::vector<std::string>{"port down: was active"});
}

TEST_F(Recording, WeighsIntervalsByTheirLengthAndKeepsThePeak) {
  pass(1s, {1000, 40, 500'000, 3, 5});
  pass(3s);
  const Period period = close();
  EXPECT_EQ(period.length, 4s);
  EXPECT_EQ(period.levels[Figure::transmit], (Level{1000, 4000}));
  EXPECT_EQ(period.levels[Figure::transmit_wait], (Level{10, 40}));
  EXPECT_EQ(period.levels[Figure::pause_share], (Level{0.125, 0.5}));
  EXPECT_EQ(period.levels[Figure::retransmits], (Level{2, 8}));
  EXPECT_EQ(period.levels[Figure::receive], std::nullopt);
  EXPECT_EQ(period.jobs, std::nullopt);
}

TEST_F(Recording, CountsAFailedReadAsUnknownNotAsIdle) {
  pass(1s, {1000});
  port().counters.counters.edit()[0].value = Error{Cause::denied};
  pass(1s);
  EXPECT_EQ(close().levels[Figure::transmit], (Level{4000, 4000}));
}

TEST_F(Recording, DoesNotRepeatTheRateOfAStuckDevice) {
  pass(1s, {1000});
  close();
  snapshot.monotonic += 1s;
  snapshot.devices[0].failure = Error{Cause::timed_out};
  recorder.observe(*derive_node(snapshot), present);
  const Period period = close();
  EXPECT_EQ(period.levels[Figure::transmit], std::nullopt);
  EXPECT_EQ(period.state, std::nullopt);
}

TEST_F(Recording, NotesChangesOfStateAndRateButNotFailedReads) {
  port().state = Error{Cause::timed_out};
  pass(1s);
  port().state = PortState::down;
  port().rate_gbps = 10.0;
  pass(1s);
  port().state = PortState::active;
  port().rate_gbps = 200.0;
  pass(1s);
  EXPECT_THAT(changes(), testing::ElementsAre("port down: was active", "port active: was down",
                                              "port fell: from 400 to 200 Gb/s"));
}

TEST_F(Recording, FollowsADeviceThroughRenameLossAndReturn) {
  snapshot.devices[0].name = "ibp1s0";
  pass(1s);
  const std::vector<Device> devices = std::exchange(snapshot.devices, {});
  snapshot.discovery_problems = {{"node", "cannot be listed"}};
  pass(1s);
  EXPECT_THAT(changes(), testing::ElementsAre("device renamed: it was called mlx5_0"));
  snapshot.discovery_problems.clear();
  pass(1s);
  pass(1s);
  snapshot.devices = devices;
  pass(1s);
  EXPECT_THAT(changes(), testing::ElementsAre("device gone: the device disappeared",
                                              "device added: the device appeared"));
}

TEST_F(Recording, NamesAJobThatTheFaultHasJustEnded) {
  present["mlx5_0"] = {"slurm:7"};
  pass(1s);
  present.clear();
  pass(1s);
  EXPECT_THAT(changes(), testing::ElementsAre("job arrived: holds resources on mlx5_0"));
  present["mlx5_0"] = {};
  pass(1s);
  EXPECT_THAT(changes(), testing::ElementsAre("job left: holds no resources any more"));
  recorder.note(alarm_at(3s));
  EXPECT_EQ(recorder.take().events.at(0).jobs, jobs({"slurm:7"}));
  EXPECT_EQ(close().jobs, jobs({"slurm:7"}));
  pass(1s);
  EXPECT_EQ(close().jobs, jobs({}));
}

TEST_F(Recording, CountersThatAreRefreshedOnceASecondNeverBeatTheLink) {
  constexpr double kLink = 50e9;
  std::mt19937 random(3);
  for (const double load : {0.3, 0.7, 0.99}) {
    Duration elapsed{};
    while (elapsed < 1000s) {
      const Duration interval = std::chrono::milliseconds(1 + random() % 3000);
      const auto refreshes = (elapsed + interval) / 1s - elapsed / 1s;
      pass(interval, {static_cast<std::uint64_t>(static_cast<double>(refreshes) * load * kLink / 4)});
      elapsed += interval;
    }
    pass(5s);
    const Level level = close().levels[Figure::transmit].value();
    EXPECT_LE(level.peak, kLink);
    EXPECT_NEAR(level.mean / kLink, load, 0.01);
  }
}

TEST_F(Recording, BelievesTrafficThatDisprovesTheStatedRate) {
  port().rate_gbps = 100.0;
  pass(5s, {5 * 50'000'000'000 / 4});
  EXPECT_EQ(close().levels[Figure::transmit], (Level{50e9, 50e9}));
  pass(5s, {5 * 13'000'000'000 / 4});
  EXPECT_EQ(close().levels[Figure::transmit], (Level{13e9, 13e9}));
}

TEST_F(Recording, ADeviceIsAddedOnlyIfAListingLackedIt) {
  recorder = {};
  const std::vector<Device> first = std::exchange(snapshot.devices, {});
  const auto show = [&](std::vector<Problem> problems, const std::vector<Device>& more) {
    snapshot.discovery_problems = std::move(problems);
    snapshot.devices.insert(snapshot.devices.end(), more.begin(), more.end());
    recorder.observe(*derive_node(snapshot), present);
  };
  show({{"devices", "not listed yet"}}, {});
  show({{"slow", "not read yet"}, {"npu", "not listed yet"}}, first);
  show({{"slow", "not read yet"}, {"late", "not read yet"}},
       {{.name = "npu0", .key = "name:npu0", .in_kernel = false}});
  show({}, {{.name = "slow", .key = "pci:2"}, {.name = "late", .key = "pci:3"}});
  show({}, {{.name = "npu1", .key = "name:npu1", .in_kernel = false}});
  std::vector<std::string> added;
  for (const Event& event : recorder.take().events) added.push_back(event.device + " " + event.state);
  EXPECT_THAT(added, testing::ElementsAre("late added", "npu1 added"));
}

TEST_F(Recording, ADeviceThatGivesItsGuidLateIsTheSameDevice) {
  snapshot.devices.push_back({.name = "rxe0", .key = "name:rxe0"});
  pass(1s);
  changes();
  snapshot.devices[1].key = "guid:1";
  pass(1s);
  EXPECT_THAT(changes(), testing::IsEmpty());
}

TEST_F(Recording, TroubleWithTheNpusHidesNoDepartureOfANic) {
  snapshot.discovery_problems = {{"npu", "npu-smi failed"}};
  snapshot.devices.clear();
  pass(1s);
  EXPECT_THAT(changes(), testing::ElementsAre("device gone: the device disappeared"));
}

}  // namespace
}  // namespace verbena::history
