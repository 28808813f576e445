#include "alarms/settings.hpp"

namespace verbena {

std::array<RuleSettings, kAlarmRuleCount> default_rule_settings() {
  using namespace std::chrono_literals;
  std::array<RuleSettings, kAlarmRuleCount> rules;
  const auto of = [&](AlarmRule rule) -> RuleSettings& { return rules.at(static_cast<std::size_t>(rule)); };
  of(AlarmRule::link_down) = {.severity = AlarmSeverity::critical, .repeat = 1h};
  of(AlarmRule::device_gone) = {.severity = AlarmSeverity::critical, .repeat = 1h};
  of(AlarmRule::pause_storm) = {.fire_after = 30s, .clear_after = 30s};
  return rules;
}

}  // namespace verbena
