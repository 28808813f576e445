#pragma once

#include <map>
#include <string>

#include "alarms/docket.hpp"
#include "derive/resources/accounting.hpp"

namespace verbena {

AlarmOwner alarm_owner(const OwnerTotal& total);

// Both rules need a snapshot that has resources.
void judge_limits(const Snapshot& snapshot, const Accounts& accounts, const AlarmSettings& settings,
                  Docket& docket);

// A job takes its resources in a burst as it starts; a leak goes on. So the window is cut into steps, and an
// owner leaks when it has grown in each, and by enough since it began to grow.
class LeakRule {
 public:
  void judge(const Snapshot& snapshot, const Accounts& accounts, const AlarmSettings& settings,
             Docket& docket);

 private:
  struct Growth {
    MonoTime start;  // of the run of steps in which it grew
    Tally at_start;
    unsigned rising_steps = 0;
    unsigned flat_steps = 0;
    MonoTime step_start;
    std::uint64_t at_step_start = 0;
    std::uint64_t before_leak = 0;
  };
  using Growths = std::map<std::string, Growth>;  // by Owner::key

  static void advance(Growth& growth, const Tally& tally, MonoTime time, Duration window);
  static void judge_device(const DeviceAccount& device, MonoTime time, const AlarmSettings& settings,
                           Growths& growths, Docket& docket);

  std::map<std::string, Growths> devices_;  // by key
};

}  // namespace verbena
