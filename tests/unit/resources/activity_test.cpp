#include "derive/resources/activity.hpp"

#include <gmock/gmock.h>

#include <random>

#include "history/activity_events.hpp"
#include "store/snapshot_file.hpp"
#include "unit/resources/sample.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

// A job's four queue pairs, numbered from 10, whose peers are numbered from 20.
class JobActivity : public testing::Test {
 protected:
  JobActivity() {
    for (std::uint32_t i = 0; i < 4; ++i)
      queue_pairs.push_back({1, 10 + i, 20 + i, "rc", "rts", "", "", 0xFFFFF0, 0});
    list(0s, {});
  }

  // Each queue pair sends so many packets, and all are listed again.
  void list(Duration time, const std::vector<std::uint32_t>& packets, bool is_one_reading = false) {
    for (std::size_t i = 0; i < packets.size(); ++i)
      queue_pairs[i].send_psn = (*queue_pairs[i].send_psn + packets[i]) & 0xFFFFFFU;
    HoldingsBuilder builder;
    const std::uint32_t index = builder.owner_index(owner);
    for (std::uint32_t pd = 1; pd <= pds; ++pd) builder.add(ResourceKind::pd, {pd, index});
    for (const Endpoint& qp : queue_pairs)
      builder.add(ResourceKind::qp, {*qp.qp_number, index, 1, {}, std::make_shared<Endpoint>(qp)});
    if (cm_id) builder.add(ResourceKind::cm_id, {1, index, {}, {}, std::make_shared<Endpoint>(*cm_id)});
    Holdings holdings = builder.build();
    holdings.time = now += time;
    holdings.counter_sets = counter_sets;
    const auto alone = std::make_shared<const Holdings>(holdings);
    holdings.earlier = std::exchange(earlier, alone);
    snapshot.devices = {{.name = "dev0", .driver = driver}};
    snapshot.resources = std::make_shared<ResourceSet>(
        ResourceSet{{{.name = "dev0", .holdings = std::make_shared<Holdings>(holdings)}}, {}, tcp});
    activity = measure_activity(snapshot, activity, is_one_reading);
  }

  void send_over_tcp(std::uint64_t bytes, const Owner& sender, bool has_gpu = false) {
    tcp = std::make_shared<Reading<TcpTraffic>>(
        TcpTraffic{now, 1s, {{sender, has_gpu, bytes, 2, "192.0.2.2"}}});
  }

  Movement job() const { return activity->by_holder().at("slurm:7"); }

  std::vector<std::string> events() {
    std::vector<std::string> lines;
    for (const history::Event& event : recorder.observe(activity, {}))
      lines.push_back(event.state + ": " + event.message);
    return lines;
  }

  Owner owner = sample::process(167, "/system.slice/slurmstepd.scope/job_7/step_0");
  std::string driver = "mlx5_core";
  std::uint32_t pds = 1;
  std::vector<Endpoint> queue_pairs;
  std::optional<Endpoint> cm_id;
  std::vector<QpCounterSet> counter_sets;
  std::shared_ptr<const Reading<TcpTraffic>> tcp;
  MonoTime now;
  std::shared_ptr<const Holdings> earlier;
  Snapshot snapshot;
  std::shared_ptr<const Activity> activity;
  history::ActivityEvents recorder;
};

TEST_F(JobActivity, CountsThroughAWrapButGivesNoRateWhereOneMayBeHidden) {
  EXPECT_EQ(job().motion(), std::nullopt);
  list(250ms, {100, 400});
  EXPECT_EQ(job().motion(), Motion::sending);
  EXPECT_EQ(job().sent_packets_per_second(), 2000);
  EXPECT_EQ(measure_activity(snapshot, activity, false), activity);
  EXPECT_EQ(measure_activity(decode_snapshot(encode_snapshot(snapshot)).value(), nullptr, true)
                ->owners.at(0)
                .movement.sent_per_second,
            2000);
  list(30s, {100});
  EXPECT_EQ(job().motion(), Motion::sending);
  EXPECT_EQ(job().sent_packets_per_second(), std::nullopt);
  list(250ms, {0xFFFFFF - 7});
  EXPECT_EQ(job().motion(), Motion::idle) << "going back to retransmit is no progress";
}

TEST_F(JobActivity, IsNotCalledIdleWhereMovementWouldNotShow) {
  pds = 2;  // the second for queue pairs that were made through DEVX
  list(1s, {});
  EXPECT_EQ(job().motion(), std::nullopt);
  events();
  EXPECT_EQ(recorder.senders("dev0"), std::nullopt);
  pds = 1;
  driver = "efa";
  list(1s, {});
  EXPECT_EQ(job().motion(), std::nullopt);
  list(1s, {5});
  events();
  EXPECT_EQ(recorder.senders("dev0"), history::Jobs({"slurm:7"}));
}

TEST_F(JobActivity, ANumberThatIsUsedAgainIsAnotherQueuePair) {
  queue_pairs[0].remote_qp_number = 99;
  list(1s, {500});
  EXPECT_EQ(job().moving, 0U);
}

TEST_F(JobActivity, NamesTheOneThatStopsWhileItsSiblingsMove) {
  for (int i = 0; i < 3; ++i) list(30s, {9, 9, 9, 0});
  list(30s, {9, 0, 9, 0});
  EXPECT_THAT(events(), IsEmpty());
  list(30s, {9, 0, 9, 0});
  EXPECT_THAT(
      events(),
      ElementsAre("stuck: QP 11 of train (167) has stopped while its siblings move; its peer is QP 21"));
  list(30s, {});
  EXPECT_THAT(events(), IsEmpty());
  list(30s, {9, 9, 9, 0});
  EXPECT_THAT(events(), ElementsAre("moving: QP 11 moves again"));
}

TEST_F(JobActivity, QueuePairsThatMoveAndRestTogetherAreNeverStuck) {
  std::mt19937 random(3);
  for (int i = 0; i < 300; ++i) {
    const std::uint32_t packets =
        random() % 2 == 0 ? 0 : 1 + static_cast<std::uint32_t>(random() % 1'000'000);
    list(20s, {packets, packets, packets, 0});
    ASSERT_THAT(activity->queue_pairs, IsEmpty()) << i;
  }
}

TEST_F(JobActivity, OneIntervalNamesOnlyTheOddOneOut) {
  list(250ms, {9, 9, 0, 9}, true);
  EXPECT_THAT(activity->queue_pairs, ElementsAre(testing::Field(&TroubledQp::trouble, QpTrouble::still)));
  list(250ms, {9}, true);
  EXPECT_THAT(activity->queue_pairs, IsEmpty());
}

TEST_F(JobActivity, RecordsAnErrorOnceWithItsPeerButNotADisconnection) {
  queue_pairs[0].state = "err";
  cm_id = Endpoint{.qp_number = 10, .state = "disconnect", .remote_address = "[fe80::2]:7471"};
  list(1s, {});
  EXPECT_EQ(job().failed, 1U);
  EXPECT_THAT(events(), IsEmpty());
  cm_id->state = "connect";
  list(1s, {});
  EXPECT_THAT(events(), ElementsAre("error: QP 10 of train (167) is in error; its peer is QP 20 at fe80::2"));
  list(1s, {});
  EXPECT_THAT(events(), IsEmpty());
}

TEST_F(JobActivity, GivesTheRatesOfBoundCounters) {
  counter_sets = {{4, {10, 11}, {{"packet_seq_err", 5}, {"out_of_buffer", 1}}}};
  list(1s, {});
  counter_sets[0].values["packet_seq_err"] = 25;
  list(2s, {});
  EXPECT_THAT(job().counter_rates, ElementsAre(testing::Pair("packet_seq_err", 10)));
}

TEST_F(JobActivity, NoticesTcpOnlyOfAJobThatComputesAndMovesNoQueuePair) {
  send_over_tcp(5'000'000, owner);
  list(1s, {9});
  EXPECT_THAT(events(), IsEmpty());
  list(1s, {});
  EXPECT_THAT(events(),
              ElementsAre(testing::StartsWith("sending: sends 40 Mb/s over TCP, mostly to 192.0.2.2")));
  const Owner service = sample::process(9, "/system.slice/backup.service");
  send_over_tcp(5'000'000, service);
  list(1s, {});
  EXPECT_THAT(events(), ElementsAre(testing::StartsWith("stopped")));
  send_over_tcp(5'000'000, service, true);
  list(1s, {});
  EXPECT_EQ(activity->tcp_jobs->at(0).job, "unit:backup.service");
}

TEST_F(JobActivity, AJobWhoseQueuePairsCannotBeSeenMustSendFarMoreOverTcp) {
  driver = "efa";
  send_over_tcp(5'000'000, owner);
  list(1s, {});
  EXPECT_THAT(*activity->tcp_jobs, IsEmpty());
  send_over_tcp(500'000'000, owner);
  list(1s, {});
  EXPECT_EQ(activity->tcp_jobs->size(), 1U);
}

}  // namespace
}  // namespace verbena
