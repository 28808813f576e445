#pragma once

#include <map>
#include <string>
#include <vector>

#include "alarms/settings.hpp"
#include "derive/node_state.hpp"
#include "model/finding.hpp"

namespace verbena {

struct FiringAlarm {
  Alarm alarm;
  WallTime announced;                 // when it last fired or repeated
  std::vector<std::string> evidence;  // the counters that must be seen for it to resolve

  bool operator==(const FiringAlarm&) const = default;
};

// Adds time to the findings of one verdict after another: what fires, repeats and resolves. It judges
// nothing, and missing data resolves nothing.
class ActiveAlarms {
 public:
  explicit ActiveAlarms(std::vector<FiringAlarm> firing = {}) : firing_(std::move(firing)) {}

  std::vector<AlarmEvent> update(const NodeState& node, const Verdict& verdict,
                                 const AlarmSettings& settings);
  // Oldest first.
  const std::vector<FiringAlarm>& firing() const { return firing_; }

 private:
  std::vector<FiringAlarm> firing_;
  // Since when the findings have differed from an alarm's state, by its id.
  std::map<std::string, MonoTime> changing_;
};

}  // namespace verbena
