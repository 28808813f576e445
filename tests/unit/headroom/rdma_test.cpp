#include "unit/headroom/builders.hpp"

namespace verbena::test {
namespace {

using testing::HasSubstr;

FitPlace best_fit(const LiveNode& node, std::string_view demand) {
  return find_fit(node.report(), parse_demand(demand).value()).front();
}

TEST(Bandwidth, IsTheTargetLessTheRaisedUseInEachDirection) {
  LiveNode node;
  node.add_nic("a", 0, 100);
  node.add_nic("b", 0, 300);
  const auto rdma = node.report().rdma;
  EXPECT_DOUBLE_EQ(*rdma[0].ports[0].transmit.headroom_gbps, 195);
  EXPECT_DOUBLE_EQ(*rdma[0].ports[0].receive.headroom_gbps, 320);
  EXPECT_EQ(*rdma[1].ports[0].transmit.headroom_gbps, 0);
}

TEST(Bandwidth, ANarrowPcieLinkBindsAndIsSharedByACardsFunctions) {
  LiveNode node;
  node.add_nic("a", 0).pci->link = {.address = "0000:3b:00.0", .speed_gts = 16.0, .width = 16U};
  node.add_nic("b", 0).pci->link = {.address = "0000:3b:00.1", .speed_gts = 16.0, .width = 16U};
  node.add_nic("vf", 0).pci->physical_function = "0000:3b:00.0";
  const auto rdma = node.report().rdma;
  EXPECT_EQ(rdma[0].ports[0].limit, "pcie");
  EXPECT_NEAR(*rdma[0].ports[0].receive.headroom_gbps, 201.6, 0.1);
  EXPECT_NEAR(*combined_gbps({&rdma[0], &rdma[1]}, 0.8), 201.6, 0.1);
  EXPECT_EQ(rdma.size(), 2U);
}

TEST(Bandwidth, IsUnknownOnARealPcieLinkThatReportsNoSpeed) {
  const Error unreported{Cause::unsupported};
  LiveNode node;
  PciFunction& pci = *node.add_nic("a", 0).pci;
  pci.link.speed_gts = unreported;
  pci.link.width = 1U;
  EXPECT_EQ(best_fit(node, "gbps=300").outcome(), FitOutcome::unknown);
  EXPECT_THAT(node.report().problems.at(0).message, HasSubstr("x1 PCIe link reports no speed"));
  pci.physical_function = "0000:3b:00.0";
  EXPECT_EQ(best_fit(node, "gbps=300").outcome(), FitOutcome::fits);
  pci.physical_function.reset();
  pci.link.width = unreported;
  EXPECT_EQ(best_fit(node, "gbps=300").outcome(), FitOutcome::fits);
  pci.link = {.speed_gts = 32.0, .width = 16U};
  pci.bridges = {{.speed_gts = unreported, .width = 1U}};
  EXPECT_EQ(best_fit(node, "gbps=300").outcome(), FitOutcome::fits);
}

TEST(Bandwidth, APortLendsOnlyWhatItsSiblingLeavesOfTheirPcieLink) {
  LiveNode node;
  node.add_nic("a", 0).pci->link.address = "0000:3b:00.0";
  node.add_nic("b", 0, 200).pci->link.address = "0000:3b:00.1";
  const auto rdma = node.report().rdma;
  EXPECT_NEAR(*rdma[0].ports[0].transmit.headroom_gbps, 153.3, 0.1);
  EXPECT_DOUBLE_EQ(*rdma[0].ports[0].receive.headroom_gbps, 320);
  EXPECT_DOUBLE_EQ(*rdma[1].ports[0].transmit.headroom_gbps, 70);
  EXPECT_NEAR(*combined_gbps({&rdma[0], &rdma[1]}, 0.8), 153.3, 0.1);
  EXPECT_THAT(best_fit(node, "gbps=200").shortfalls.at(0).limit, HasSubstr("shared with another port"));
  node.devices[1].ports[0].earlier.reset();
  EXPECT_EQ(best_fit(node, "gbps=200").outcome(), FitOutcome::unknown);
  node.devices[1].ports[0].state = PortState::down;
  EXPECT_EQ(best_fit(node, "gbps=200").outcome(), FitOutcome::fits);
}

TEST(Bandwidth, IsZeroOnAPortThatIsDownAndUnknownWithoutARate) {
  LiveNode node;
  node.add_nic("a", 0, 1).ports[0].state = PortState::down;
  node.add_nic("b", 0).ports[0].earlier.reset();
  const auto rdma = node.report().rdma;
  EXPECT_TRUE(rdma[0].ports[0].transmit.headroom_gbps.is(0));
  EXPECT_FALSE(rdma[1].ports[0].transmit.headroom_gbps);
  EXPECT_FALSE(combined_gbps({&rdma[0], &rdma[1]}, 0.8));
}

TEST(Objects, TheTightestLimitOnTheBorrowersPathIsNamed) {
  LiveNode node;
  node.add_nic("a", 0);
  EXPECT_TRUE(node.report().rdma[0].of(Lendable::qp).headroom().is(990U));
  node.limit("/batch/job", "a", 100, 0);
  node.limit("/batch", "a", 500, 420);
  node.limit("/bat", "a", 1, 0);
  node.limit("/batch", "other", 1, 0);
  const auto objects = node.report().rdma[0].of(Lendable::mr);
  EXPECT_TRUE(objects.headroom().is(80U));
  EXPECT_EQ(objects.tightest()->name, "cgroup /batch hca_object");
  node.settings.cgroup = "/bat/x";
  EXPECT_TRUE(node.report().rdma[0].of(Lendable::cq).headroom().is(1U));
}

TEST(Objects, NoneCanBeMadeWithoutAHandleOrPastALoweredLimit) {
  LiveNode node;
  node.add_nic("a", 0).limits = Error{Cause::denied};
  node.add_nic("b", 0);
  node.limit("/batch", "a", 100, 0);
  node.placement.rdma_limits->back().max_handles = std::uint64_t{1};
  node.limit("/batch", "b", 5, 9);
  const auto rdma = node.report().rdma;
  EXPECT_TRUE(rdma[0].of(Lendable::qp).headroom().is(0U));
  EXPECT_EQ(rdma[0].of(Lendable::qp).tightest()->name, "cgroup /batch hca_handle");
  EXPECT_TRUE(rdma[1].of(Lendable::qp).headroom().is(0U));
}

TEST(Objects, AnUnknownLimitLeavesOnlyAnUpperBound) {
  LiveNode node;
  node.add_nic("a", 0).limits = Error{Cause::denied};
  node.limit("/batch", "a", 100, 30);
  EXPECT_FALSE(node.report().rdma[0].of(Lendable::qp).headroom());
  EXPECT_EQ(node.report().rdma[0].of(Lendable::qp).at_most(), 70U);
  EXPECT_EQ(best_fit(node, "qps=70").outcome(), FitOutcome::unknown);
  EXPECT_EQ(best_fit(node, "qps=71").outcome(), FitOutcome::falls_short);
}

TEST(Objects, PinnedMemoryIsBoundByMemlockOrElseByMemory) {
  LiveNode node;
  node.add_nic("a", 0);
  EXPECT_TRUE(node.report().rdma[0].of(Lendable::pinned_bytes).headroom().is(8 * kMiB));
  node.placement.memlock_bytes = kUnlimited;
  EXPECT_TRUE(node.report().rdma[0].of(Lendable::pinned_bytes).headroom().is(64 * kGiB));
}

TEST(Fit, NeedsTheCpusAndTheNicOnOneNode) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "8-15", 2);
  node.busy("12,15");
  node.add_nic("a", 0, 240);
  node.add_nic("b", 1, 100);
  node.add_nic("c", 1, 10);
  const FitPlace place = best_fit(node, "cpus=2.5,gbps=50,qps=900");
  EXPECT_EQ(place.outcome(), FitOutcome::fits);
  EXPECT_EQ(place.numa_node, 1U);
  EXPECT_EQ(place.cpuset, cpus("9-11"));
  EXPECT_EQ(place.device, "c");
  EXPECT_EQ(best_fit(node, "cpus=4,receive_gbps=50").device, "a");
  const Shortfall shortfall = best_fit(node, "cpus=4,gbps=50").shortfalls.at(0);
  EXPECT_EQ(shortfall.term, "transmit_gbps");
  EXPECT_EQ(shortfall.available, 20);
}

TEST(Fit, PollingThreadsSpoilTheirWholeCores) {
  LiveNode node;
  node.busy("0,2,4,8,10,12", 60);
  const Shortfall shortfall = best_fit(node, "cpus=3").shortfalls.at(0);
  EXPECT_EQ(shortfall.term, "idle_cpus");
  EXPECT_EQ(shortfall.available, 2);
}

TEST(Fit, IsUnknownWithANicWhoseNodeCannotBeRead) {
  LiveNode node;
  node.add_nic("a", 0).pci->numa_node = Error{Cause::malformed, "numa_node: odd"};
  EXPECT_EQ(best_fit(node, "cpus=2,gbps=10").outcome(), FitOutcome::unknown);
  EXPECT_EQ(best_fit(node, "cpus=2").outcome(), FitOutcome::fits);
  EXPECT_EQ(best_fit(node, "cpus=2").device, "");
  EXPECT_EQ(node.report().problems.at(0).message, "numa_node: odd");
  node.add_nic("b", 1);
  EXPECT_EQ(best_fit(node, "cpus=2,gbps=10").outcome(), FitOutcome::fits);
  EXPECT_EQ(best_fit(node, "cpus=2,gbps=10").device, "b");
}

TEST(Fit, AvoidsCpusThatMayBeSiblingsOfBusyOnes) {
  LiveNode node;
  node.placement.topology->cores.clear();
  node.placement.topology->unknown_siblings = cpus("2-15");
  EXPECT_EQ(best_fit(node, "cpus=3").outcome(), FitOutcome::fits);
  node.busy("14");
  EXPECT_EQ(best_fit(node, "cpus=2").cpuset, cpus("0-1"));
  EXPECT_EQ(best_fit(node, "cpus=3").outcome(), FitOutcome::unknown);
}

TEST(Fit, AddsUpTheKindsThatShareACgroupsLimit) {
  LiveNode node;
  node.add_nic("a", -1);
  node.limit("/batch", "a", 100, 0);
  EXPECT_EQ(best_fit(node, "qps=50,cqs=50").outcome(), FitOutcome::fits);
  EXPECT_EQ(best_fit(node, "qps=50,cqs=51").shortfalls.at(0).term, "objects");
}

TEST(Fit, NeedsAnActivePortOnlyForRdmaTerms) {
  LiveNode node;
  EXPECT_EQ(best_fit(node, "qps=1").shortfalls.at(0).term, "nic");
  node.add_nic("a", 0).ports[0].state = PortState::down;
  EXPECT_EQ(best_fit(node, "qps=1").outcome(), FitOutcome::falls_short);
  EXPECT_EQ(best_fit(node, "cpus=1").outcome(), FitOutcome::fits);
  EXPECT_EQ(best_fit(node, "cpus=1").device, "");
  EXPECT_EQ(best_fit(node, "cpus=1e300").shortfalls.at(0).term, "cpus");
}

TEST(Fit, ReadsDemandsAndNamesMistakes) {
  EXPECT_EQ(parse_demand(" CPUs = 8, pinned=2GiB,").value().of(Lendable::pinned_bytes), 2 * kGiB);
  for (const auto& [text, wanted] :
       std::vector<std::pair<std::string, std::string>>{{"", "name what is wanted"},
                                                        {"cpu=8", "did you mean 'cpus'"},
                                                        {"cpus", "not TERM=AMOUNT"},
                                                        {"cpus=-1", "cpus: '-1'"},
                                                        {"gbps=nan", "gbps: 'nan'"},
                                                        {"qps=1.5", "not a count"},
                                                        {"qps=1,qps=2", "given twice"}}) {
    EXPECT_THAT(parse_demand(text).error().message, HasSubstr(wanted));
  }
}

}  // namespace
}  // namespace verbena::test
