#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "headroom/smoothing.hpp"
#include "unit/headroom/builders.hpp"

namespace verbena::test {
namespace {

int pick(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

CpuSet some_of(const CpuSet& all, int percent) {
  CpuSet some;
  for (const unsigned cpu : all.members()) {
    if (pick(1, 100) <= percent) some.insert(cpu);
  }
  return some;
}

Workload any_workload(WorkloadClass workload_class, const CpuSet& within) {
  Workload workload{.name = "w", .workload_class = workload_class, .cpus = some_of(within, pick(0, 100))};
  workload.cpus.insert(within.members().front());
  if (pick(0, 3) > 0) workload.usage = pick(0, 160) / 10.0;
  if (pick(0, 1) > 0) workload.request = pick(0, 20);
  if (pick(0, 3) == 0) workload.score = pick(0, 100);
  workload.lendable = pick(0, 9) > 0;
  return workload;
}

// Sparse, unequal and CPU-less nodes, with dedicated regions of one node or several.
Machine any_machine() {
  Machine machine;
  std::array<CpuSet, 4> owned;
  for (unsigned id = 0, cpu = 0, count = pick(1, 5); machine.nodes.size() < count; id += pick(1, 3)) {
    MachineNode& node = machine.nodes.emplace_back(MachineNode{.id = id, .other_usage = pick(0, 4) / 4.0});
    for (int size = pick(cpu == 0 ? 1 : 0, 16); size > 0; --size) node.cpus.insert(cpu++);
    owned.at(pick(0, 3)) |= node.cpus;
  }
  const CpuSet all = machine.all_cpus();
  machine.policy = {pick(0, 19) > 0, pick(0, 24) / 2.0, static_cast<unsigned>(pick(0, 12)), some_of(all, 10),
                    some_of(all, 20 * pick(0, 1))};
  for (const CpuSet& region : {owned[0], owned[1]}) {
    if (!region.empty()) machine.workloads.push_back(any_workload(WorkloadClass::dedicated, region));
  }
  for (int count = pick(0, 3); count > 0; --count) {
    const CpuSet& within = owned[2].empty() || pick(0, 1) == 0 ? all : owned[2];
    machine.workloads.push_back(
        any_workload(pick(0, 3) > 0 ? WorkloadClass::shared : WorkloadClass::best_effort, within));
  }
  return machine;
}

CpuHeadroom solve(const Machine& machine, CpuModel model = CpuModel::verbena) {
  return cpu_headroom(machine, model).value();
}

TEST(HeadroomProperty, LiesBetweenZeroAndTheMachinesCpus) {
  EXPECT_TRUE(rc::check([] {
    const Machine machine = any_machine();
    const CpuHeadroom cpu = solve(machine);
    RC_ASSERT(cpu.total >= 0 && cpu.total <= machine.all_cpus().size());
    RC_ASSERT(solve(machine, CpuModel::katalyst).total <= machine.all_cpus().size());
    double sum = 0;
    for (const NodeHeadroom& node : cpu.nodes) {
      RC_ASSERT(node.guaranteed >= 0 && node.guaranteed <= node.headroom &&
                node.headroom <= node.cpus + 1e-9);
      sum += node.headroom;
    }
    RC_ASSERT(std::abs(sum - cpu.sum) < 1e-9);
  }));
}

TEST(HeadroomProperty, NeverRisesWhenAUsageAboveZeroRises) {
  EXPECT_TRUE(rc::check([] {
    Machine machine = any_machine();
    RC_PRE(!machine.workloads.empty());
    auto& usage = machine.workloads.at(pick(0, static_cast<int>(machine.workloads.size()) - 1)).usage;
    const CpuModel model = pick(0, 3) == 0 ? CpuModel::katalyst : CpuModel::verbena;
    usage = pick(1, 100) / 10.0;
    const CpuHeadroom before = solve(machine, model);
    *usage += pick(1, 100) / 10.0;
    const CpuHeadroom after = solve(machine, model);
    RC_ASSERT(after.total <= before.total);
    for (std::size_t i = 0; i < after.regions.size(); ++i)
      RC_ASSERT(after.regions[i].headroom <= before.regions[i].headroom + 1e-9);
  }));
}

TEST(HeadroomProperty, DoesNotDependOnWhatIsKept) {
  EXPECT_TRUE(rc::check([] {
    Machine machine = any_machine();
    const auto before = solve(machine).total;
    machine.policy.min_reclaimed = pick(0, 100);
    RC_ASSERT(solve(machine).total == before);
  }));
}

TEST(HeadroomProperty, ASavedPlacementReadsBackTheSame) {
  EXPECT_TRUE(rc::check([] {
    Machine machine = any_machine();
    if (pick(0, 1) == 0) machine.busy_cpus = some_of(machine.all_cpus(), 30);
    machine.cores = {machine.nodes.front().cpus};
    RC_ASSERT(parse_placement_file(format_placement_file(machine)).value() == machine);
  }));
}

TEST(HeadroomProperty, ASuggestedCpusetIsQuietAndOnItsNode) {
  EXPECT_TRUE(rc::check([] {
    Machine machine = any_machine();
    machine.busy_cpus = some_of(machine.all_cpus(), 30);
    const auto wanted = static_cast<unsigned>(pick(1, 4));
    for (const FitPlace& place :
         find_fit(what_if_report(machine, *derive_node({}), {}).value(), {.cpus = 1.0 * wanted})) {
      RC_ASSERT(!place.cpuset.overlaps(*machine.busy_cpus | machine.policy.system_cpus));
      RC_ASSERT(
          std::ranges::find(machine.nodes, place.numa_node, &MachineNode::id)->cpus.covers(place.cpuset));
      RC_ASSERT((place.outcome() == FitOutcome::fits) == (place.cpuset.size() == wanted));
    }
  }));
}

TEST(HeadroomProperty, SmoothingNeverOffersMoreThanTheReadingNorJumpsUp) {
  EXPECT_TRUE(rc::check([] {
    Smoother smoother;
    MonoTime now;
    double last = 100;
    for (int step = 0; step < 30; ++step) {
      const double reading = pick(0, 1000) / 10.0;
      const double published =
          smoother.update(reading, now += std::chrono::seconds(pick(1, 40)), std::chrono::seconds(30));
      RC_ASSERT(published >= 0 && published <= reading && published <= last + 4);
      last = published;
    }
  }));
}

TEST(HeadroomProperty, CpuSetsActAsSets) {
  EXPECT_TRUE(rc::check([] {
    const int first = pick(0, 200);
    const int last = first + pick(0, 130);
    const CpuSet range = cpus(std::to_string(first) + "-" + std::to_string(last));
    const CpuSet other = some_of(cpus("55-135"), pick(0, 100));
    RC_ASSERT(static_cast<int>(range.size()) == last - first + 1 && range.contains(last) &&
              !range.contains(last + 1));
    RC_ASSERT(cpus(other.text()) == other);
    RC_ASSERT(((range - other) | (range & other)) == range);
    RC_ASSERT((range | other).size() == range.size() + other.size() - range.count_common(other));
  }));
}

}  // namespace
}  // namespace verbena::test
