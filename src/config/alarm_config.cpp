#include "config/alarm_config.hpp"

#include "base/text.hpp"
#include "config/bounded.hpp"

namespace verbena {
namespace {

constexpr Duration kShortestAlarmWindow = std::chrono::milliseconds(100);
constexpr Duration kLongestAlarmWindow = std::chrono::hours(24 * 7);

Result<> read_severity(const Node& node, AlarmSeverity& severity) {
  for (const AlarmSeverity choice : {AlarmSeverity::warning, AlarmSeverity::critical}) {
    severity = choice;
    if (to_lower(trim(node.text)) == to_string(choice)) return {};
  }
  return node.reject("must be warning or critical");
}

void read_thresholds(Fields& fields, AlarmRule rule, AlarmSettings& settings) {
  const auto window = [&](Duration& out) {
    read_bounded(fields, "window", out, kShortestAlarmWindow, kLongestAlarmWindow);
  };
  const auto share = [&](double& out) { read_bounded(fields, "share", out, 0.001, 1.0); };
  switch (rule) {
    case AlarmRule::link_flapping:
      read_bounded(fields, "count", settings.flap_count, 1, 1000);
      window(settings.flap_window);
      break;
    case AlarmRule::rate_degraded: share(settings.rate_share); break;
    case AlarmRule::error_rate:
      read_bounded(fields, "per_minute", settings.errors_per_minute, 0.001, 1e12);
      window(settings.error_window);
      fields.read("ignore", settings.ignored_errors);
      break;
    case AlarmRule::pause_storm:
      share(settings.pause_share);
      read_bounded(fields, "frames_per_second", settings.pause_frames_per_second, 1.0, 1e12);
      break;
    case AlarmRule::resource_limit: share(settings.limit_share); break;
    case AlarmRule::resource_leak:
      read_bounded(fields, "objects", settings.leak_objects, 1, 1'000'000'000);
      window(settings.leak_window);
      break;
    case AlarmRule::source_stuck:
      read_bounded(fields, "failures", settings.source_failures, 1, 1'000'000);
      break;
    case AlarmRule::link_down:
    case AlarmRule::device_gone: break;
  }
}

Result<> read_alarm_rule(const Node& table, AlarmRule rule, AlarmSettings& settings) {
  Fields fields(table);
  RuleSettings& common = settings.of(rule);
  fields.read("enabled", common.enabled);
  if (const Node* node = fields.take("severity")) fields.check(read_severity(*node, common.severity));
  fields.read("fire_after", common.fire_after);
  fields.read("clear_after", common.clear_after);
  fields.read("repeat", common.repeat);
  read_thresholds(fields, rule, settings);
  return fields.finish();
}

}  // namespace

Result<> read_alarm_config(const Node& table, AlarmSettings& settings) {
  Fields fields(table);
  fields.read("boot_grace", settings.boot_grace);
  for (std::size_t index = 0; index < kAlarmRuleCount; ++index) {
    const auto rule = static_cast<AlarmRule>(index);
    if (const Node* node = fields.take(to_string(rule))) fields.check(read_alarm_rule(*node, rule, settings));
  }
  return fields.finish();
}

}  // namespace verbena
