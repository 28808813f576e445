#pragma once

#include <map>
#include <string>

#include "faults/list.hpp"

namespace verbena {

// The [alarms] table.
struct AlarmSettings {
  Duration boot_grace = std::chrono::minutes(15);
  std::map<std::string, AlarmTiming, std::less<>> timings;  // by rule, where the user has set any
  Thresholds thresholds;

  // A rule that this version does not have is disabled.
  AlarmTiming timing(std::string_view rule) const {
    if (const auto found = timings.find(rule); found != timings.end()) return found->second;
    const Fault* fault = find_alarm(rule);
    return fault != nullptr ? fault->timing : AlarmTiming{.enabled = false};
  }
  bool operator==(const AlarmSettings&) const = default;
};

}  // namespace verbena
