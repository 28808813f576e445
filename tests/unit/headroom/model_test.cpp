#include "unit/headroom/builders.hpp"

namespace verbena::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string train(const std::string& more = "") {
  return R"({"name": "train", "class": "dedicated", "cpus": "1-23,48-71", "request": 36)" + more + "}";
}

TEST(CpuModel, GivesKatalystsOwnTestFigures) {
  for (const CpuModel model : {CpuModel::verbena, CpuModel::katalyst}) {
    EXPECT_THAT(by_node(headroom_of(two_nodes(train()), model)), ElementsAre(9, 45));
    EXPECT_EQ(headroom_of(two_nodes(train()), model).total, 54);
    EXPECT_EQ(headroom_of(two_nodes(train(R"(, "score": 50)")), model).total, 49);
    EXPECT_EQ(headroom_of(two_nodes(train(R"(, "lendable": false)")), model).total, 45);
  }
}

TEST(CpuModel, CountsTheReserveOnceWhereKatalystCountsItForEachEmptyNode) {
  EXPECT_EQ(headroom_of(two_nodes("")).total, 90);
  EXPECT_EQ(headroom_of(two_nodes(""), CpuModel::katalyst).total, 86);
}

TEST(CpuModel, OnlyKatalystLetsAnEmptyNodeGoBelowZero) {
  const std::string file = R"({"nodes": [{"id": 0, "cpus": "0"}, {"id": 1, "cpus": "1-16"}]})";
  EXPECT_THAT(by_node(headroom_of(file)), ElementsAre(0, 14));
  EXPECT_THAT(by_node(headroom_of(file, CpuModel::katalyst)), ElementsAre(-3, 12));
}

TEST(CpuModel, EstimatesFromUsageThenRequestThenFour) {
  EXPECT_EQ(headroom_of(two_nodes(train(R"(, "usage": 8)"))).nodes[0].headroom, 35);
  EXPECT_EQ(headroom_of(two_nodes(train(R"(, "usage": 0)"))).nodes[0].headroom, 9);
  EXPECT_EQ(headroom_of(two_nodes(R"({"class": "dedicated", "cpus": "1-23"})")).nodes[0].headroom, 41);
}

TEST(CpuModel, ChargesTheLargestOfUsageAndTheLoads) {
  const std::tuple<const char*, double, EstimateBasis> cases[] = {
      {R"(, "usage": 8, "load1": 9, "load5": 2)", 10, EstimateBasis::usage},
      {R"(, "usage": 8, "load1": 11)", 11, EstimateBasis::load1},
      {R"(, "load1": 0.25, "load5": 0.5)", 0.5, EstimateBasis::load5},
      {R"(, "load5": 20000)", 20000, EstimateBasis::load5},
      {R"(, "usage": 0, "load1": 0, "load5": 0)", 36, EstimateBasis::request}};
  for (const auto& [figures, charged, basis] : cases) {
    for (const CpuModel model : {CpuModel::verbena, CpuModel::katalyst}) {
      const CpuHeadroom cpu = headroom_of(two_nodes(train(figures)), model);
      EXPECT_EQ(cpu.nodes[0].headroom, std::max(45 - charged, 0.0)) << figures;
      EXPECT_EQ(estimate_of(cpu.machine.workloads[0]).basis, basis) << figures;
      EXPECT_TRUE(parse_placement_file(format_placement_file(cpu.machine)) == cpu.machine) << figures;
    }
  }
  EXPECT_FALSE(parse_placement_file(two_nodes(train(R"(, "load1": -1)"))));
}

TEST(CpuModel, FloorsARegionAcrossNodesAsAWhole) {
  // 47 of its 48 CPUs are on node 0, so that node's share of 60 is more than it has.
  const auto cpu = headroom_of(two_nodes(R"({"class": "dedicated", "cpus": "1-23,48-71,25", "usage": 48})"));
  ASSERT_EQ(cpu.regions.size(), 1U);
  EXPECT_THAT(by_node(cpu), ElementsAre(0, 30));
  EXPECT_EQ(cpu.nodes[1].role, NodeRole::dedicated);
}

TEST(CpuModel, ASharedNodeLendsItsReclaimPoolOrElseWhatIsLeft) {
  const std::string web = R"({"class": "shared", "cpus": "1-6,25-26", "usage": 8})";
  EXPECT_THAT(by_node(headroom_of(two_nodes(web))), ElementsAre(37.5, 42.5));
  EXPECT_THAT(by_node(headroom_of(two_nodes(web, R"("reclaim_pool": "20-23")"))), ElementsAre(4, 42.5));
  EXPECT_THAT(by_node(headroom_of(two_nodes(web, R"("reclaim_pool": "20-23")"), CpuModel::katalyst)),
              ElementsAre(4, 0));
}

TEST(CpuModel, OnlyKatalystLendsThePoolBesideAWorkloadThatForbidsIt) {
  const std::string file = two_nodes(R"({"cpus": "1-6", "lendable": false})", R"("reclaim_pool": "20-23")");
  EXPECT_THAT(by_node(headroom_of(file)), ElementsAre(0, 45));
  EXPECT_THAT(by_node(headroom_of(file, CpuModel::katalyst)), ElementsAre(4, 45));
}

TEST(CpuModel, ThePoolDoesNotCountOnDedicatedOrEmptyNodes) {
  EXPECT_EQ(headroom_of(two_nodes(train(), R"("reclaim_pool": "20-30")")).total, 54);
}

TEST(CpuModel, ChargesARegionForSharedWorkThatRunsThere) {
  const std::string file = two_nodes(R"({"cpus": "1-4", "request": 3}, )" + train());
  EXPECT_EQ(headroom_of(file).total, 51);
  EXPECT_EQ(headroom_of(file, CpuModel::katalyst).total, 54);
}

TEST(CpuModel, BorrowersChangeNothing) {
  const auto cpu =
      headroom_of(two_nodes(train() + R"(, {"class": "best_effort", "cpus": "0-95", "usage": 50})"));
  EXPECT_EQ(cpu.total, 54);
  EXPECT_EQ(cpu.nodes[1].role, NodeRole::empty);
}

TEST(CpuModel, TakesAGivenFigureUnlessItCannotBe) {
  EXPECT_EQ(headroom_of(two_nodes(train(R"(, "headroom": 20.5, "score": 10)"))).total, 65);
  const auto result = cpu_headroom(parse_placement_file(two_nodes(train(R"(, "headroom": 49)"))).value(), {});
  ASSERT_FALSE(result);
  EXPECT_THAT(result.error().message, HasSubstr("'train': a headroom of 49 is impossible"));
}

TEST(CpuModel, ReclaimOffGivesNothing) {
  EXPECT_THAT(by_node(headroom_of(two_nodes(train(), R"("reclaim": false)"))), ElementsAre(0, 0));
}

TEST(CpuModel, KeepsCpusOnEveryFewNodesAndGuaranteesNoMoreThanIsThere) {
  const auto kept = [](const std::string& least) {
    std::vector<double> guaranteed;
    const auto cpu = headroom_of(R"({"nodes": [{"id": 0, "cpus": "0-7"}, {"id": 3, "cpus": "8-15"},
        {"id": 5, "cpus": "16-23"}, {"id": 9, "cpus": "24-25"}], "min_reclaimed": )" +
                                 least + "}");
    for (const NodeHeadroom& node : cpu.nodes) guaranteed.push_back(node.guaranteed);
    return guaranteed;
  };
  EXPECT_THAT(kept("2"), ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(kept("9"), ElementsAre(2, 2, 2, 1));
  EXPECT_THAT(kept("0"), ElementsAre(0, 0, 0, 0));
}

TEST(CpuModel, TruncatesOnceAndHoldsTheWholeReserveOnNodesWithCpus) {
  const auto cpu = headroom_of(R"({"nodes": [{"id": 8, "cpus": "10-13"}, {"id": 0, "cpus": "0-6"},
      {"id": 250, "cpus": ""}, {"id": 1, "cpus": "7-9"}]})");
  EXPECT_EQ(cpu.total, 10);
  EXPECT_EQ(cpu.nodes.back().id, 250U);
  EXPECT_EQ(cpu.nodes.back().headroom, 0);
}

TEST(PlacementFile, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{}", "'nodes' is missing"},
      {"[]", "expected an object"},
      {R"({"nodes": []})", "no NUMA node has any CPUs"},
      {R"({"nodes": [{"id": 0}]})", "'cpus' is missing"},
      {R"({"nodes": [{"id": 0, "cpus": "0"}, {"id": 0, "cpus": "1"}]})", "node 0 is given twice"},
      {R"({"nodes": [{"id": 0, "cpus": "0-2"}, {"id": 1, "cpus": "2-3"}]})",
       "overlaps another node on CPUs 2"},
      {R"({"nodes": [{"id": 0, "cpus": "3-1"}]})", "runs backwards"},
      {R"({"nodes": [{"id": 0, "cpus": "0-99999999999"}]})", "past the limit of 8191"},
      {R"({"nodes": [{"id": 0, "cpus": "0-3"}], "system_cpus": 4})", "system_cpus: CPUs 4 do not exist"},
      {R"({"format": 2, "new": 1})", "format 2"},
      {two_nodes("", R"("reserved_for_allocate": -1)"), "reserved_for_allocate: -1 is negative"},
      {two_nodes("", R"("min_reclaimed": 1.5)"), "min_reclaimed: expected a whole number"},
      {two_nodes("", R"("reclaim_pol": "")"), "did you mean 'reclaim_pool'"},
      {two_nodes(train(R"(, "headroom": -1)")), "workload 'train': line 2: headroom: -1 is negative"},
      {two_nodes(train(R"(, "usage": "lots")")), "usage: expected a number"},
      {two_nodes(train(R"(, "score": 101)")), "above the limit of 100"},
      {two_nodes(R"({"name": "a", "cpus": "90-99"})"), "'a': CPUs 96-99 do not exist"},
      {two_nodes(R"({"name": "a", "cpus": ""})"), "'a' has no CPUs"},
      {two_nodes(R"({"class": "gold", "cpus": "1"})"), "'gold' is not dedicated"},
      {two_nodes(R"({"cpus": "1", "headroom": 1})"), "only a dedicated workload"},
      {two_nodes(train() + R"(, {"name": "b", "class": "dedicated", "cpus": "23-30"})"),
       "'train' and 'b' overlap on CPUs 23"},
      {two_nodes(train() + R"(, {"name": "b", "class": "dedicated", "cpus": "0"})"),
       "overlap on NUMA node 0"},
      {std::string(100'000, '['), "8"},
  };
  for (const auto& [file, wanted] : cases) {
    const auto machine = parse_placement_file(file);
    ASSERT_FALSE(machine) << wanted;
    EXPECT_EQ(machine.error().cause, Cause::invalid_input);
    EXPECT_THAT(machine.error().message, HasSubstr(wanted));
  }
}

TEST(PlacementFile, TakesWhatPeopleWrite) {
  const auto cpu = headroom_of(
      "\xEF\xBB\xBF{\"Nodes\": [{\"id\": \"0\", \"cpus\": [0, 1, \"2 - 15\"]}],\r\n"
      R"("system-cpus": 0, "workloads": [{"class": "Best-Effort"}, {"cpus": "1, 2 3,", "usage": "4", "score": null}]})");
  EXPECT_EQ(cpu.total, 6);
}

TEST(PlacementFile, LeavesOutKeysToTheConfiguration) {
  const CpuPolicy defaults{.reserved_for_allocate = 10, .min_reclaimed = 7};
  const auto machine = parse_placement_file(two_nodes("", R"("min_reclaimed": 2)"), defaults).value();
  EXPECT_EQ(machine.policy.reserved_for_allocate, 10);
  EXPECT_EQ(machine.policy.min_reclaimed, 2U);
}

}  // namespace
}  // namespace verbena::test
