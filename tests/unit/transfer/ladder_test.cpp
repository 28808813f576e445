// What each limit leads to, over the fake queue pair.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "unit/transfer/connected_pair.hpp"

namespace verbena::transfer {
namespace {

using testing::ElementsAre;

class Ladder : public testing::TestWithParam<int>, protected ConnectedPair {
 protected:
  static constexpr std::uint64_t kBytes = 3 << 20;

  FakeWire::End& limited() { return wire.ends[GetParam()]; }
  std::string side() const { return GetParam() == 0 ? "local" : "peer"; }

  Statistics move(const Options& options = {}) {
    if (!client) connect_fake(options);
    move_message(bytes_of(patterned(kBytes)));
    EXPECT_THAT(wire.misuse, testing::IsEmpty());
    return client->statistics();
  }

  static std::vector<std::string> steps(const Statistics& statistics) {
    std::vector<std::string> texts;
    for (const Downgrade& each : statistics.downgrades) {
      texts.push_back(
          fmt::format("{} {} {}", to_string(each.side), to_string(each.step), to_string(each.reason)));
    }
    return texts;
  }
};

TEST_P(Ladder, ASmallLimitShrinksFragmentsAndStaysOnWrites) {
  limited().memlock_bytes = 300 << 10;
  const Statistics statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.rdma = kBytes}));
  EXPECT_EQ(statistics.retries, 0U);
  EXPECT_THAT(steps(statistics), ElementsAre(side() + " smaller_fragments memlock"));
}

TEST_P(Ladder, ALimitThatStaysCostsItsRetriesOnceAndLaterFragmentsTryAgain) {
  limited().max_regions = 0;
  Statistics statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.copied = kBytes}));
  EXPECT_EQ(statistics.retries, 5U);
  EXPECT_THAT(steps(statistics), ElementsAre(side() + " copy cgroup"));
  limited().max_regions = SIZE_MAX;
  EXPECT_EQ(move().sent, (ByteCounts{.rdma = kBytes, .copied = kBytes}));
}

TEST_P(Ladder, ALimitThatLiftsInTimeCostsOnlyRetries) {
  limited().refusal = EAGAIN;
  limited().refusals = 5;
  const Statistics statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.rdma = kBytes}));
  EXPECT_EQ(statistics.retries, 5U);
  EXPECT_THAT(steps(statistics), ElementsAre());
}

TEST_P(Ladder, APermanentErrorIsNotRetried) {
  limited().refusal = EFAULT;
  limited().refusals = 1;
  const Statistics statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.rdma = 2 << 20, .copied = 1 << 20}));
  EXPECT_EQ(statistics.retries, 0U);
  EXPECT_THAT(steps(statistics), ElementsAre(side() + " copy unpinnable"));
}

TEST_P(Ladder, ADeviceWithSmallRegionsGetsWindows) {
  limited().max_region_bytes = 100'000;
  const Statistics statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.rdma = kBytes}));
  EXPECT_THAT(steps(statistics), ElementsAre());
}

TEST_P(Ladder, ADeadLinkLeadsToTcp) {
  move();
  wire.fail(GetParam());
  wire.cut = true;
  const Statistics statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.rdma = kBytes, .tcp = kBytes}));
  EXPECT_THAT(steps(statistics),
              testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::EndsWith("tcp link"))));
}

TEST_P(Ladder, TransportVerbsForbidsTcp) {
  move({.transport = Transport::verbs});
  wire.fail(GetParam());
  Connection& first = GetParam() == 0 ? *client : *server;
  Connection& second = GetParam() == 0 ? *server : *client;
  EXPECT_EQ(code_of(first.receive({}, generous())), "no_rdma");
  EXPECT_EQ(code_of(second.receive({}, generous())), "no_rdma");
}

TEST_P(Ladder, TwoRailsShareAMessageAndOneTakesOverFromTheOtherUntilItIsBack) {
  connect_fake({.link_timeout = std::chrono::milliseconds(4)}, true);
  Statistics statistics = move();
  ASSERT_EQ(statistics.rails.size(), 2U);
  EXPECT_GT(std::min(statistics.rails[0].sent_bytes, statistics.rails[1].sent_bytes), 0U);
  const std::uint64_t before = statistics.rails[0].sent_bytes;
  wire.cut = true;
  wire.fail(GetParam());
  statistics = move();
  EXPECT_EQ(statistics.sent, (ByteCounts{.rdma = 2 * kBytes}));
  EXPECT_EQ(statistics.rails[0].sent_bytes, before);
  EXPECT_EQ(statistics.rails[0].failures, 1U);
  EXPECT_THAT(steps(statistics), ElementsAre(testing::EndsWith("fewer_rails link")));
  wire.cut = false;
  for (const Deadline end = generous(); statistics.rails[0].sent_bytes == before && after({}) < end;) {
    statistics = move();
  }
  EXPECT_TRUE(statistics.rails[0].up && statistics.rails[0].sent_bytes > before);
  EXPECT_EQ(statistics.rails[0].sent_bytes + statistics.rails[1].sent_bytes, statistics.sent.total());
}

INSTANTIATE_TEST_SUITE_P(, Ladder, testing::Values(0, 1),
                         [](const auto& each) { return each.param == 0 ? "sender" : "receiver"; });

}  // namespace
}  // namespace verbena::transfer
