#include <gmock/gmock.h>
#include <unistd.h>

#include "agent/notify/delivery_worker.hpp"
#include "agent/routes.hpp"
#include "agent/schedule.hpp"
#include "config/config.hpp"

namespace verbena::test {
namespace {

using namespace std::chrono_literals;

TEST(Schedules, EachPartKeepsItsShortestPeriodAndMissedTimeIsSkipped) {
  const MonoTime start(1h);
  Schedule schedule({{Parts::counters, 5s}, {Parts::owners | Parts::firmware, 60s}, {Parts::owners, 10s}},
                    start);
  EXPECT_EQ(schedule.take_due(start), Parts::counters | Parts::owners | Parts::firmware);
  EXPECT_EQ(schedule.take_due(start + 4s), Parts::none);
  EXPECT_EQ(schedule.take_due(start + 6s), Parts::counters);
  EXPECT_EQ(schedule.take_due(start + 47s), Parts::counters | Parts::owners);
  EXPECT_EQ(schedule.next(), start + 50s);
}

TEST(Schedules, ALateSampleIsNotFollowedAtOnceByTheNext) {
  const MonoTime start(1h);
  Schedule schedule({{Parts::counters, 5s}}, start);
  schedule.take_due(start);
  EXPECT_EQ(schedule.take_due(start + 9900ms), Parts::counters);
  EXPECT_EQ(schedule.next(), start + 15s);
}

TEST(Schedules, AReloadRereadsAllButWhatGivesRates) {
  const MonoTime start(1h);
  std::vector<Need> needs{{Parts::counters, 5s}, {Parts::firmware, 60s}, {Parts::placement, 10s}};
  Schedule old(needs, start);
  old.take_due(start);
  needs.push_back({Parts::rds, 20s});
  Schedule schedule(needs, start + 1s);
  schedule.continue_from(old);
  EXPECT_LE(schedule.next(), start + 1s);
  EXPECT_EQ(schedule.take_due(start + 1s), Parts::firmware | Parts::rds);
  EXPECT_EQ(schedule.next(), start + 5s);
  EXPECT_EQ(schedule.take_due(start + 5s), Parts::counters);
  EXPECT_EQ(schedule.take_due(start + 10s), Parts::counters | Parts::placement);
}

TEST(Schedules, SlowPartsFallOnSamplesOfTheCounters) {
  for (const Duration interval : {Duration(70ms), Duration(5s), Duration(2h)}) {
    for (const Need& need : own_needs({.interval = interval})) {
      EXPECT_GE(need.period, interval);
      EXPECT_EQ(need.period % interval, 0s);
    }
  }
}

TEST(Retries, ComeWithinFiveSecondsForTheFirstMinutes) {
  Duration waited{};
  for (unsigned failures = 1; waited < 5min; waited += retry_delay(failures++))
    EXPECT_LE(retry_delay(failures), 5s);
  EXPECT_EQ(retry_delay(UINT32_MAX), 30s);
}

struct Journals : testing::Test {
  void record(const std::string& device) { queue->record({}, {{.alarm = {.device = device}}}, "gpu001"); }
  std::string take(const std::string& receiver) {
    std::string devices;
    while (const auto queued = queue->next(receiver)) {
      devices += queued->event.alarm.device;
      queue->acknowledge(receiver, queued->sequence);
    }
    return devices;
  }
  std::shared_ptr<DeliveryQueue> queue = DeliveryQueue::open("", [](std::string_view) {});
};

TEST_F(Journals, EachReceiverReadsAtItsOwnPaceAndLosesOnlyItsOwnBacklog) {
  queue->set_receivers({"quick", "slow"}, 2);
  for (const char* device : {"a", "b", "c"}) {  // one alarm, whose device is renamed
    record(device);
    EXPECT_EQ(take("quick"), device);
  }
  EXPECT_FALSE(queue->firing_if_caught_up("slow"));
  EXPECT_EQ(take("slow"), "bc");
  EXPECT_EQ(queue->backlog("slow").dropped, 1U);
  EXPECT_EQ(queue->backlog("quick").dropped, 0U);
}

TEST_F(Journals, ACorrectedUrlTakesOverTheBacklog) {
  queue->set_receivers({"misspelt"}, 10);
  record("a");
  queue->set_receivers({"right"}, 10);
  EXPECT_EQ(take("misspelt"), "");
  EXPECT_EQ(take("right"), "a");
}

HttpCaller local_caller(uid_t user, std::string_view authorization = "") {
  return {authorization, true, [user] { return Result<uid_t>(user); }};
}

HttpCaller remote_caller(bool has_tls, std::string_view authorization = "") {
  return {authorization, has_tls, [] { return Result<uid_t>(fail(Cause::denied, "remote")); }};
}

unsigned routed_status(const std::string& path, const HttpAccess& access, const HttpCaller& caller,
                       Duration age = 0s) {
  const auto published = std::make_shared<Published>(
      Published{std::make_shared<ServedSettings>(ServedSettings{.access = access, .stale_after = 40s}),
                Watcher().update({})});
  SealedGate gate;
  HttpOutcome outcome = route_request(published, {path}, caller, gate, MonoTime(age));
  return outcome.index() == 0 ? std::get<0>(outcome).status : std::get<1>(outcome)().status;
}

TEST(Routes, WithoutATokenTheApiIsForRootAndTheAgentsUser) {
  EXPECT_EQ(routed_status("/api/snapshot", {}, local_caller(0)), 200U);
  EXPECT_EQ(routed_status("/api/snapshot", {}, local_caller(geteuid())), 200U);
  EXPECT_EQ(routed_status("/api/snapshot", {}, local_caller(geteuid() + 1, "Bearer ")), 403U);
  EXPECT_EQ(routed_status("/api/snapshot", {}, remote_caller(true)), 403U);
  EXPECT_EQ(routed_status("/api/handshake", {}, remote_caller(false)), 403U);
  EXPECT_EQ(routed_status("/api/sealed", {}, remote_caller(false)), 403U);
}

TEST(Routes, ATokenIsNeededByAllAndTakenOnlyInPrivate) {
  EXPECT_EQ(routed_status("/api/snapshot", {"t"}, local_caller(0)), 401U);
  EXPECT_EQ(routed_status("/api/snapshot", {"t"}, remote_caller(true, "Bearer ")), 401U);
  EXPECT_EQ(routed_status("/api/snapshot", {"t"}, remote_caller(true, "Basic t")), 401U);
  EXPECT_EQ(routed_status("/api/snapshot", {"t"}, remote_caller(true, "bearer t")), 200U);
  EXPECT_EQ(routed_status("/api/snapshot", {"t"}, remote_caller(false, "bearer t")), 403U);
  EXPECT_EQ(routed_status("/metrics", {"t", true}, remote_caller(false, "bearer t")), 403U);
  EXPECT_EQ(routed_status("/metrics", {"t"}, remote_caller(false)), 200U);
}

TEST(Routes, AStalledAgentServesNoOldMetrics) {
  for (const char* path : {"/healthz", "/metrics"}) {
    EXPECT_EQ(routed_status(path, {}, remote_caller(false), 40s), 200U);
    EXPECT_EQ(routed_status(path, {}, remote_caller(false), 41s), 503U);
  }
}

}  // namespace
}  // namespace verbena::test
