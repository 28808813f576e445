#include "unit/headroom/builders.hpp"

namespace verbena::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> classes(const LiveNode& node) {
  std::vector<std::string> lines;
  for (const Workload& one : node.workloads()) {
    lines.push_back(one.name + " " + std::string(to_string(one.workload_class)) + " " + one.cpus.text());
  }
  return lines;
}

TEST(Classing, AJobAloneOnMostOfANodeIsDedicated) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "1-7", 2);
  node.add("/docker/ab", "container:ab", "8-11", 1);
  EXPECT_THAT(classes(node), ElementsAre("slurm:1 dedicated 1-7", "container:ab shared 8-11"));
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(3.5, 4.75));
}

TEST(Classing, JobsThatOverlapShareTheirNode) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "0-7", 1);
  node.add("/slurm/job_2", "slurm:2", "0-7", 1);
  EXPECT_THAT(classes(node), ElementsAre("slurm:1 shared 0-7", "slurm:2 shared 0-7"));
  node.settings.rules = {{.match = "slurm:*", .workload_class = WorkloadClass::dedicated}};
  EXPECT_THAT(node.report().cpu.error().message, HasSubstr("'slurm:1' and 'slurm:2' overlap on CPUs 0-7"));
}

TEST(Classing, ASlurmJobWithTheWholeMachineIsOneRegion) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "0-15", 4);
  EXPECT_EQ(node.cpu().regions.size(), 1U);
  EXPECT_EQ(node.cpu().total, 7);
}

TEST(Classing, KubeletSaysWhichCpusAreAPodsOwn) {
  LiveNode node;
  node.add("/kubepods/poda", "pod:a", "0-15", 2);
  node.add("/kubepods/burstable/podb", "pod:b", "0,8-13", 0).request_cpus = 0.5;
  node.add("/kubepods/besteffort/podc", "pod:c", "0,8-13", 3);
  node.placement.kubelet = KubeletCpus{cpus("0,8-13"), {{"a", cpus("1-7")}, {"starting", cpus("14-15")}}};
  node.settings.policy.system_cpus = cpus("0");
  EXPECT_THAT(classes(node), ElementsAre("pod:a dedicated 1-7", "pod:b shared 8-13", "pod:c best_effort 8-13",
                                         "pod:starting shared 14-15"));
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(2.5, 3.5));
}

TEST(Classing, RefusesKubeletStateThatCannotBe) {
  LiveNode node;
  node.placement.kubelet = KubeletCpus{{}, {{"a", cpus("1-4")}, {"b", cpus("4-5")}}};
  EXPECT_THAT(node.report().cpu.error().message, HasSubstr("pod 'b' overlaps another on CPUs 4"));
  node.placement.kubelet = KubeletCpus{{}, {{"a", cpus("15-17")}}};
  EXPECT_THAT(node.report().cpu.error().message, HasSubstr("CPUs 16-17 do not exist"));
  node.placement.topology->offline = cpus("16-17");
  EXPECT_THAT(classes(node), ElementsAre("pod:a shared 15"));
}

TEST(Classing, AnOwnerThatUsesNothingIsChargedItsCpusButAnIdleContainerIsNot) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "0-4", 0);
  node.add("/docker/ab", "container:ab", "0-15", 0).quota_cpus = 8;
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(1, 6));
}

TEST(Classing, AnOwnerThatSleepsIsChargedWhateverElseIsPinnedToItsCpus) {
  for (const auto& [list, usage, estimate] :
       {std::tuple{"0", 0.0, 8.0}, {"0", 0.2, 8.25}, {"0-7", 0.0, 8.0}, {"0-7", 0.2, 8.25}}) {
    LiveNode node;
    node.add("/slurm/job_1", "slurm:1", "0-7", 0);
    node.add("/other.service", "unit:other.service", list, usage);
    EXPECT_DOUBLE_EQ(node.cpu().nodes[0].estimate, estimate);
    EXPECT_THAT(by_node(node.cpu()), ElementsAre(0, 6));
  }
}

TEST(Classing, APodKeepsItsExclusiveCpusBesideAPinnedServiceButPodsInAPoolGoByTheirRequests) {
  LiveNode node;
  node.add("/kubepods/poda", "pod:a", "0-7", 0);
  node.add("/exporter.service", "unit:exporter.service", "0", 0);
  node.add("/kubepods/burstable/podb", "pod:b", "8-15", 0).request_cpus = 0.5;
  node.add("/kubepods/burstable/podc", "pod:c", "8-15", 0).request_cpus = 0.5;
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(0, 5));
  node.placement.kubelet = KubeletCpus{cpus("8-15"), {{"a", cpus("0-7")}}};
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(0, 5));
}

TEST(Classing, CountsNoUseTwiceInNestedCgroups) {
  LiveNode node;
  node.add("/machine.slice", "", "0-7", 2);
  node.add("/machine.slice/a.scope", "unit:a.scope", "0-5", 2);
  node.add("/machine.slice/a.scope/worker", "", "0-5", 2).pinned = false;
  node.add("/machine.slice2", "", "8-15", 1);
  node.add("/system.slice", "", "0-15", 0);
  node.busy("0-1,8");
  EXPECT_THAT(classes(node), ElementsAre("unit:a.scope dedicated 0-5", "/machine.slice2 dedicated 8-15"));
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(3.5, 4.75));
}

TEST(Classing, ARuleOnASliceReachesAllThatIsInIt) {
  LiveNode node;
  node.add("/batch.slice", "", "0-15", 2);
  node.add("/batch.slice/a.service", "unit:a.service", "0-15", 1);
  node.add("/batch.slice/docker-ab.scope", "container:ab", "0-7", 1);
  node.add("/db.service", "unit:db.service", "8-15", 1);
  node.settings.rules = {{.match = "/batch.slice", .workload_class = WorkloadClass::best_effort},
                         {.match = "db", .lendable = false}};
  EXPECT_THAT(classes(node), ElementsAre("unit:a.service best_effort 0-15", "container:ab best_effort 0-7",
                                         "unit:db.service dedicated 8-15"));
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(6, 0));
}

TEST(LiveUse, WorkOutsideAnyWorkloadLowersOnlyItsOwnNode) {
  LiveNode node;
  node.busy("8,10");
  node.busy("0", 100);
  node.settings.policy.system_cpus = cpus("0");
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(5, 3.5));
  EXPECT_EQ(node.cpu().machine.busy_cpus, cpus("0-1,8-11"));
}

TEST(LiveUse, ABorrowerDoesNotLowerWhatItBorrowsFrom) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "0-7", 4);
  node.add("/batch", "", "0-15", 3).idle = true;
  node.busy("0-3,8-10");
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(1, 6));
}

TEST(LiveUse, ACgroupThatWasMadeAnewFallsBackToItsRequest) {
  LiveNode node;
  node.add("/slurm/job_1", "slurm:1", "0-4", 1).earlier_cpu_time->used = std::chrono::hours(1);
  EXPECT_FALSE(node.workloads().at(0).usage);
  EXPECT_EQ(node.cpu().nodes[0].headroom, 1);
}

TEST(LiveUse, SaysWhenNothingWasMeasured) {
  LiveNode node;
  EXPECT_EQ(node.report().source, UsageSource::measured);
  node.placement.earlier_ticks.pop_back();
  EXPECT_EQ(node.report().source, UsageSource::requests);
}

TEST(LiveUse, AnUnpinnedUnitCountsByItsCgroupOnlyWhereTheCpusWereNotMeasured) {
  LiveNode node;
  node.add("/system.slice/a.service", "unit:a.service", "0-15", 2);
  node.busy("0-1");
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(3.5, 6));
  node.placement.earlier_ticks.clear();
  EXPECT_THAT(by_node(node.cpu()), ElementsAre(4.75, 4.75));
}

TEST(LiveUse, AReadingThatFailedGivesNoFigure) {
  LiveNode node;
  node.placement.kubelet = Error{Cause::denied, "closed"};
  EXPECT_TRUE(node.report().cpu);
  EXPECT_EQ(node.report().problems.at(0).subject, "kubelet");
  node.placement.cgroups = Error{Cause::malformed, "cpu.stat: odd"};
  EXPECT_EQ(node.report().cpu.error().message, "cpu.stat: odd");
}

}  // namespace
}  // namespace verbena::test
