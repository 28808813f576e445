#include "fleet/job_blame.hpp"

#include <gmock/gmock.h>

#include <random>

namespace verbena::fleet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A job on the rails d0 and d1 of the nodes n0 and so on.
class FailedJob : public testing::Test {
 protected:
  FailedJob() { run_on(5); }

  static End end(std::size_t node, const char* device = "d0") {
    return {"n" + std::to_string(node), device, 1};
  }

  void run_on(std::size_t nodes) {
    rails.clear();
    events.clear();
    for (std::size_t node = 0; node < nodes; ++node) {
      for (const char* device : {"d0", "d1"}) {
        rails.push_back({end(node).node, {.length = std::chrono::minutes(1), .device = device}});
        rails.back().period.levels[history::Figure::retransmits].emplace();
        rails.back().period.increases.emplace();
      }
    }
  }

  void rise(std::size_t node, const char* counter, std::uint64_t amount) {
    history::Period& period = rails.at(2 * node).period;
    (*period.increases)[counter] += amount;
    if (std::string_view(counter) == "ack_timeouts")
      period.levels[history::Figure::retransmits]->mean += static_cast<double>(amount);
    events.push_back({end(node), {.kind = "counter", .name = counter, .message = "+", .value = amount}});
  }

  void fall(std::size_t node) {
    events.push_back(
        {end(node), {.kind = "port", .name = "state", .state = "down", .message = "was active"}});
  }

  void fail(const End& from, const std::optional<End>& peer, history::QueuePairEnds numbers = {}) {
    events.push_back(
        {from, {.kind = "qp", .name = "qp", .state = "error", .queue_pair = std::move(numbers)}, peer});
  }

  void time_out(std::size_t node, std::size_t peer) {
    rise(node, "ack_timeouts", 70);
    fail(end(node), end(peer));
  }

  std::vector<std::string> culprits() const {
    std::vector<std::string> lines;
    for (const Culprit& culprit : blame_job(events, rails).culprits) {
      std::string& line = lines.emplace_back(culprit.certainty).append(" ").append(culprit.cause);
      for (const End& one : culprit.ends) line += ", " + one.text();
      if (culprit.address) line += ", " + *culprit.address;
    }
    return lines;
  }

  std::vector<std::string> suspects() const {
    std::vector<JobRail> ranked = rank_rails(rails, 0.7);
    apply_blame(blame_job(events, ranked), ranked);
    std::vector<std::string> nodes;
    for (const JobRail& rail : ranked) {
      if (rail.is_suspect()) nodes.push_back(rail.node);
    }
    return nodes;
  }

  std::vector<JobRail> rails;
  std::vector<JobEvent> events;
};

TEST_F(FailedJob, AFewErrorsAndTimeoutsBlameNobody) {
  rise(0, "symbol_errors", 3);
  rise(1, "ack_timeouts", 4);
  EXPECT_THAT(culprits(), IsEmpty());
}

TEST_F(FailedJob, ALinkThatFellExplainsItsPeersTimeouts) {
  time_out(0, 3);
  rise(1, "ack_timeouts", 500);
  fall(3);
  EXPECT_THAT(culprits(), ElementsAre("shown link_down, n3 d0/1"));
  EXPECT_THAT(suspects(), ElementsAre("n3"));
  events.push_back({end(3), {.kind = "port", .name = "drops", .state = "2"}});
  EXPECT_EQ(blame_job(events, rails).culprits.at(0).summary, "n3 d0/1: the link went down 3 times");
}

TEST_F(FailedJob, TheEndThatFailingPairsShareIsBlamedWhicheverEndsNoticed) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    const std::size_t nodes = 3 + random() % 6;
    const std::size_t culprit = random() % nodes;
    run_on(nodes);
    for (std::size_t step = 1; step < nodes; ++step) {
      const std::size_t peer = (culprit + step) % nodes;
      const auto noticed = step <= 2 ? 1 + random() % 3 : random() % 4;
      if ((noticed & 1U) != 0) time_out(peer, culprit);
      if ((noticed & 2U) != 0) time_out(culprit, peer);
    }
    ASSERT_THAT(culprits(), ElementsAre("likely path_loss, " + end(culprit).text()));
    ASSERT_THAT(suspects(), ElementsAre(end(culprit).node));
  }
}

TEST_F(FailedJob, PairsOnSeveralRailsShareTheNode) {
  fail(end(0), end(2));
  fail(end(1, "d1"), end(2, "d1"));
  EXPECT_THAT(culprits(), ElementsAre("likely failing_pairs, n2"));
}

TEST_F(FailedJob, OnePairNamesBothEndsAndSuspectsNeither) {
  time_out(0, 3);
  EXPECT_THAT(culprits(), ElementsAre("possible path_loss, n3 d0/1, n0 d0/1"));
  EXPECT_THAT(suspects(), IsEmpty());
  rise(0, "fcs_errors", 900);
  EXPECT_THAT(culprits(), ElementsAre("likely link_errors, n0 d0/1"));
}

TEST_F(FailedJob, WhenAllFailWithAllNoEndIsBlamed) {
  for (std::size_t node = 0; node < 3; ++node) time_out(node, (node + 1) % 3);
  EXPECT_THAT(culprits(), testing::Each(testing::StartsWith("possible")));
  EXPECT_THAT(suspects(), IsEmpty());
}

TEST_F(FailedJob, APeerThatWasNotAskedGoesByItsAddress) {
  for (const std::size_t node : {0U, 1U}) fail(end(node), {}, {17, 18, "198.51.100.9"});
  EXPECT_THAT(culprits(), ElementsAre("likely failing_pairs, 198.51.100.9"));
}

TEST_F(FailedJob, WithoutQueuePairsTheCountersTellOrNobodyIsBlamed) {
  rise(0, "ack_timeouts", 900);
  rise(1, "ack_timeouts", 1000);
  EXPECT_THAT(culprits(), ElementsAre("possible path_loss"));
  EXPECT_THAT(suspects(), IsEmpty());
  rise(2, "ack_timeouts", 2000);
  EXPECT_THAT(suspects(), ElementsAre("n2"));
  rise(4, "out_of_sequence", 50);
  EXPECT_THAT(suspects(), ElementsAre("n4"));
}

TEST_F(FailedJob, OfTwoNodesThePeerIsTheOther) {
  run_on(2);
  rise(0, "retries_exhausted", 1);
  EXPECT_THAT(culprits(), ElementsAre("possible path_loss, n1 d0/1, n0 d0/1"));
}

TEST_F(FailedJob, APeerIsFoundByAddressOrByNumbersThatOnlyOneHas) {
  fail(end(0), {}, {17, 18, "198.51.100.2"});
  fail(end(0), {}, {30, 31});
  fail(end(1), {}, {31, 30});
  fail(end(0), {}, {40, 40});
  fail(end(0), {}, {50, 51});
  find_peers(events, {{end(2), "198.51.100.2"}},
             {{end(3), {40, 40}}, {end(3), {51, 50}}, {end(4), {51, 50}}});
  std::vector<std::string> peers;
  peers.reserve(events.size());
  for (const JobEvent& one : events) peers.push_back(one.peer ? one.peer->node : "?");
  EXPECT_THAT(peers, ElementsAre("n2", "n1", "n0", "n3", "?"));
}

}  // namespace
}  // namespace verbena::fleet
