#include "headroom/smoothing.hpp"

#include "unit/headroom/builders.hpp"

namespace verbena::test {
namespace {

using testing::ElementsAre;

constexpr Duration kPeriod = std::chrono::seconds(30);

std::vector<double> smoothed(const std::vector<double>& readings, Duration apart = kPeriod) {
  Smoother smoother;
  std::vector<double> published;
  MonoTime now;
  for (const double reading : readings) published.push_back(smoother.update(reading, now += apart, kPeriod));
  return published;
}

TEST(Smoothing, FallsAtOnceEvenBetweenSamples) {
  EXPECT_THAT(smoothed({40, 39.9, 10, 0}, std::chrono::seconds(1)), ElementsAre(40, 39.9, 10, 0));
}

TEST(Smoothing, RisesByAtMostFourASampleTowardsTheMeanOfFour) {
  EXPECT_THAT(smoothed({0, 40, 40, 40}), ElementsAre(0, 4, 8, 12));
  EXPECT_THAT(smoothed({8, 8, 8, 8, 12, 12, 12, 12}), ElementsAre(8, 8, 8, 8, 9, 10, 11, 12));
  EXPECT_THAT(smoothed({0, 40, 40, 40}, std::chrono::seconds(10)), ElementsAre(0, 0, 0, 4));
}

TEST(Smoothing, IgnoresASmallRise) { EXPECT_EQ(smoothed({8, 8.29, 8.29, 8.29, 8.29, 8.29}).back(), 8); }

TEST(Smoothing, WithdrawsWhatCannotBeRefreshedAndResumesTheClimb) {
  HeadroomSmoothing smoothing(kPeriod);
  LiveNode full;
  full.busy("0-15");
  full.add_nic("a", 1, 100);
  const Publication first = smoothing.update(full.report(), MonoTime(kPeriod));
  EXPECT_EQ(first.cpus, 0);
  EXPECT_EQ(first.gbps_by_node.at(1), 195);

  full.placement.earlier_ticks.clear();
  full.devices[0].ports[0].state = Error{Cause::timed_out};
  const Publication unmeasured = smoothing.update(full.report(), MonoTime(2 * kPeriod));
  EXPECT_FALSE(unmeasured.cpus || unmeasured.gbps || unmeasured.ports.at(0).receive_gbps);
  EXPECT_TRUE(unmeasured.cpus_by_node.empty());

  EXPECT_EQ(smoothing.update(LiveNode().report(), MonoTime(3 * kPeriod)).cpus, 4);
}

TEST(Smoothing, PublishesNoNodesBandwidthWhileANicsNodeCannotBeRead) {
  LiveNode node;
  node.add_nic("a", 0);
  node.add_nic("b", 0).pci->numa_node = Error{Cause::malformed};
  const Publication publication = HeadroomSmoothing(kPeriod).update(node.report(), MonoTime());
  EXPECT_EQ(publication.gbps, 640);
  EXPECT_TRUE(publication.gbps_by_node.empty());
}

TEST(Smoothing, PublishesNoCpusWhileWorkloadsMayBeHidden) {
  LiveNode node;
  node.add_nic("a", 0);
  for (const Reading<CgroupTree>& cgroups : {Reading<CgroupTree>(Error{Cause::unsupported}),
                                             Reading<CgroupTree>(CgroupTree{.closed = {{Cause::denied}}})}) {
    node.placement.cgroups = cgroups;
    const Publication publication = HeadroomSmoothing(kPeriod).update(node.report(), MonoTime());
    EXPECT_FALSE(publication.cpus);
    EXPECT_TRUE(publication.cpus_by_node.empty());
    EXPECT_EQ(publication.gbps, 320);
  }
}

}  // namespace
}  // namespace verbena::test
