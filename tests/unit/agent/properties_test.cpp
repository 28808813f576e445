#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

#include "derive/running_totals.hpp"
#include "store/alarm_file.hpp"
#include "unit/agent/simulated_node.hpp"

namespace verbena::test {
namespace {

void disturb(SimulatedNode& node, std::uint8_t choice) {
  if (node.snapshot.devices.empty()) return node.add_device("mlx5_0", "pci:0");
  switch (choice % 9) {
    case 0: node.port().state = PortState::down; break;
    case 1: node.port().state = PortState::active; break;
    case 2: node.port().state = kUnreadable; break;
    case 3: node.port().rate_gbps = 100.0 * (1 + choice % 4); break;
    case 4: node.counters["counters/symbol_error"] = choice * 100U; break;
    case 5: node.device().name = "mlx5_" + std::to_string(choice); break;
    case 6: node.snapshot.devices.clear(); break;
    case 7: node.pass(1h); break;
    default: node.watcher = Watcher(decode_alarm_state(encode_alarm_state({node.watcher.memory()}))->memory);
  }
}

TEST(AlarmProperties, EventsAlternateAndAddUpToWhatFires) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& choices) {
    SimulatedNode node;
    std::set<std::string> firing;
    for (const std::uint8_t choice : choices) {
      disturb(node, choice);
      node.step();
      for (const AlarmEvent& event : node.last.events) {
        RC_ASSERT(firing.contains(event.alarm.id()) == (event.change != AlarmChange::fired));
        firing.insert(event.alarm.id());
        if (event.change == AlarmChange::resolved) firing.erase(event.alarm.id());
      }
      RC_ASSERT(firing.size() == node.last.firing.size());
    }
  }));
}

TEST(AlarmProperties, MissingDataResolvesNothing) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& choices) {
    SimulatedNode node;
    for (const std::uint8_t choice : choices) {
      disturb(node, choice);
      node.step();
    }
    const std::vector<Alarm> before = node.last.firing;
    for (Device& device : node.snapshot.devices) device.ports = {Port{}};
    node.counters = {{"counters/symbol_error", kUnreadable}};
    node.steps(3, 1h);
    for (const Alarm& alarm : before)
      RC_ASSERT(std::ranges::count(node.last.firing, alarm.id(), &Alarm::id) == 1);
  }));
}

TEST(TotalProperties, ATotalRisesByExactlyWhatWasCountedThroughAnyWraps) {
  EXPECT_TRUE(rc::check([](std::uint16_t below_the_top, const std::vector<std::uint16_t>& rises) {
    SimulatedNode node;
    RunningTotals totals;
    std::uint64_t truth = UINT32_MAX - below_the_top;
    for (const std::uint16_t rise : rises) {
      node.counters["hw_counters/out_of_sequence"] = truth & UINT32_MAX;
      node.sample();
      for (int round = 0; round < 2; ++round)
        RC_ASSERT(*totals.update(*derive_node(node.snapshot))[0].counters[0].total == truth);
      truth += rise;
    }
  }));
}

}  // namespace
}  // namespace verbena::test
