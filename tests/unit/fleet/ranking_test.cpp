#include "fleet/ranking.hpp"

#include <gmock/gmock.h>

namespace verbena::fleet {
namespace {

using history::Figure;

class Ranking : public testing::Test {
 protected:
  Ranking() {
    for (const char* node : {"n0", "n1", "n2"}) {
      for (const char* device : {"d0", "d1", "d2"}) {
        rails.push_back({node, {.device = device}});
        for (const Figure figure : history::kFigures) set(rails.size() - 1, figure, 0);
        set(rails.size() - 1, Figure::transmit, 4e10);
      }
    }
  }

  void set(std::size_t rail, Figure figure, double value) {
    rails.at(rail).period.levels[figure] = history::Level{value, value};
  }

  std::string suspects() const {
    std::string text;
    for (const JobRail& rail : rank_rails(rails, 0.7)) {
      for (const Signal signal : kSignals) {
        if (rail.standing(signal).stands_out)
          text += rail.node + " " + rail.period.device + " " + std::string(to_string(signal)) + ";";
      }
    }
    return text;
  }

  std::vector<JobRail> rails;
};

TEST_F(Ranking, NamesEachSignalAndPutsTheWorstFirst) {
  set(1, Figure::transmit, 2e10);
  set(3, Figure::pause_share, 0.04);
  set(5, Figure::transmit_wait, 5e7);
  set(8, Figure::retransmits, 100);
  EXPECT_EQ(suspects(), "n1 d2 transmit_wait;n2 d2 retransmits;n1 d0 pause_share;n0 d1 throughput;");
}

TEST_F(Ranking, IgnoresNoiseAndCongestionThatAllShare) {
  for (std::size_t rail = 0; rail < rails.size(); ++rail) set(rail, Figure::pause_share, 0.2);
  set(4, Figure::retransmits, 0.1);
  set(5, Figure::transmit, 3.5e10);
  EXPECT_EQ(suspects(), "");
}

TEST_F(Ranking, TellsAnUnusedRailFromOneThatIsSlowEverywhere) {
  for (const std::size_t rail : {2U, 5U, 8U}) set(rail, Figure::transmit, 1e5);
  EXPECT_EQ(suspects(), "");
  for (const std::size_t rail : {2U, 5U, 8U}) set(rail, Figure::transmit, 1e10);
  EXPECT_EQ(suspects(), "n0 d2 throughput;n1 d2 throughput;n2 d2 throughput;");
}

TEST_F(Ranking, DoesNotTakeUnknownThroughputForNone) {
  rails[0].period.levels[Figure::transmit].reset();
  set(4, Figure::transmit, 0);
  EXPECT_EQ(suspects(), "n1 d1 throughput;");
}

TEST_F(Ranking, ComparesTwoRailsWithEachOther) {
  rails.resize(2);
  set(1, Figure::pause_share, 0.3);
  EXPECT_EQ(suspects(), "n0 d1 pause_share;");
}

}  // namespace
}  // namespace verbena::fleet
