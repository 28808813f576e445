#include <gmock/gmock.h>

#include "render/fleet/heat_maps.hpp"
#include "store/fleet/links_file.hpp"
#include "unit/fleet/fabric.hpp"

namespace verbena::fleet {
namespace {

LinkSpeed slow_where(const std::function<bool(const LinkResult&)>& slow, std::optional<double> speed = 20) {
  return [=](const LinkResult& link) { return slow(link) ? speed : 100.0 - link.from % 3; };
}

TEST(Blame, FindsNothingOnAnEvenFabric) {
  EXPECT_EQ(verdict_of(fabric(8, 2, slow_where([](auto&) { return false; }))), "");
}

TEST(Blame, TellsANodeFromOneOfItsRailsFromAWholeRailFromAPair) {
  const auto verdict = [](const auto& slow) { return verdict_of(fabric(4, 2, slow_where(slow))); };
  EXPECT_EQ(verdict([](auto& link) { return touches(link, 2); }), "node n2 r0,r1 both;");
  EXPECT_EQ(verdict([](auto& link) { return touches(link, 2) && link.rail == 1; }), "rail n2 r1 both;");
  EXPECT_EQ(verdict([](auto& link) { return link.rail == 1; }), "rail  r1 both;");
  EXPECT_EQ(verdict([](auto& link) { return touches(link, 0) && touches(link, 3); }),
            "pair n0,n3 r0,r1 both;");
}

TEST(Blame, TellsTheDirection) {
  EXPECT_EQ(verdict_of(fabric(3, 1, slow_where([](auto& link) { return link.to == 1; }))),
            "node n1 r0 receiving;");
  EXPECT_EQ(verdict_of(fabric(2, 1, slow_where([](auto& link) { return link.to == 1; }))),
            "pair n0,n1 r0 sending;");
}

TEST(Blame, DoesNotBlameThePeersOfSlowNodes) {
  EXPECT_EQ(
      verdict_of(fabric(4, 1, slow_where([](auto& link) { return touches(link, 1) || touches(link, 3); }))),
      "node n1 r0 both;node n3 r0 both;");
}

TEST(Blame, AccountsForFailuresAsForSlowness) {
  const auto failing = [](const auto& fails) { return fabric(5, 2, slow_where(fails, std::nullopt)); };
  EXPECT_EQ(verdict_of(failing([](auto& link) { return link.rail == 0 || touches(link, 4); })),
            "node n4 r1 both;rail  r0 both;");
  EXPECT_EQ(blame_links(failing([](auto& link) { return touches(link, 4); }), 0.7).suspects.at(0).failed,
            16U);
}

TEST(Blame, NamesTheFabricWhereNodesAreFastOnlyWithinSmallGroups) {
  for (const std::uint32_t group : {2U, 4U}) {
    const LinkTest test =
        fabric(16, 1, slow_where([=](auto& link) { return link.from / group != link.to / group; }));
    ASSERT_EQ(verdict_of(test), "fabric  r0 both;");
    const Suspect suspect = blame_links(test, 0.7).suspects.at(0);
    EXPECT_EQ(suspect.slow, 16 * (16 - group));
    EXPECT_EQ(suspect.bytes_per_second, 20);
    EXPECT_GE(suspect.usual_bytes_per_second, 98);
  }
}

TEST(Blame, ShowsOneFastPairOnlyInTheSpread) {
  const LinkTest test = fabric(16, 1, slow_where([](auto& link) { return link.from + link.to != 1; }));
  EXPECT_EQ(verdict_of(test), "");
  EXPECT_EQ(blame_links(test, 0.7).spreads.at(0).least_bytes_per_second, 20);
  EXPECT_EQ(blame_links(test, 0.7).spreads.at(0).most_bytes_per_second, 100);
}

TEST(Blame, NeedsTwoPeersToNameANode) {
  EXPECT_THAT(verdict_of(fabric(8, 1, slow_where([](auto& link) { return touches(link, 5); }), 1)),
              testing::StartsWith("pair "));
}

TEST(HeatMaps, OfALargeTestKeepTheSuspect) {
  Report report{.threshold = 0.7};
  report.add_links("", fabric(300, 1, slow_where([](auto& link) { return touches(link, 299); }), 4));
  const HeatMap map = heat_maps(report).at(0);
  EXPECT_EQ(map.rows.size(), 64U);
  EXPECT_EQ(map.rows.back(), "n299");
  EXPECT_THAT(map.caption, testing::HasSubstr("64 of 300 nodes"));
}

TEST(LinksFile, GivesBackWhatWasWrittenAndRefusesStrayIndexes) {
  LinkTest test = fabric(3, 2, slow_where([](auto& link) { return link.to == 1; }, std::nullopt));
  test.nodes[0] = "not UTF-8 \xff";
  test.unreachable = {{"n9", "refused"}};
  EXPECT_EQ(decode_links(*parse_json(encode_links(test))), test);
  test.results.back().to = 3;
  EXPECT_THAT(decode_links(*parse_json(encode_links(test))).error().message, testing::HasSubstr("result 12"));
}

}  // namespace
}  // namespace verbena::fleet
