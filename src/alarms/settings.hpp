#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "model/alarm.hpp"

namespace verbena {

// What every rule has.
struct RuleSettings {
  bool enabled = true;
  AlarmSeverity severity = AlarmSeverity::warning;
  Duration fire_after{};   // the condition must hold this long; 0 fires at the first sample
  Duration clear_after{};  // and be absent this long
  Duration repeat{};       // between reminders; 0 for none
  bool operator==(const RuleSettings&) const = default;
};

std::array<RuleSettings, kAlarmRuleCount> default_rule_settings();

// A port that must be up.
struct ExpectedPort {
  std::string device;
  unsigned port = 1;
  std::optional<double> rate_gbps;
  bool operator==(const ExpectedPort&) const = default;
};

struct AlarmSettings {
  Duration boot_grace = std::chrono::minutes(15);
  std::array<RuleSettings, kAlarmRuleCount> rules = default_rule_settings();
  std::vector<ExpectedPort> expected;

  unsigned flap_count = 3;
  Duration flap_window = std::chrono::minutes(10);
  double rate_share = 1.0;       // of the expected rate, or else of the best one seen
  unsigned source_failures = 3;  // in a row
  double errors_per_minute = 10;
  Duration error_window = std::chrono::minutes(1);
  std::vector<std::string> ignored_errors;  // globs of common counters
  double pause_share = 0.5;
  double pause_frames_per_second = 10'000;  // where the driver does not count paused time
  double limit_share = 0.9;
  std::uint64_t leak_objects = 100;
  Duration leak_window = std::chrono::minutes(10);

  RuleSettings& of(AlarmRule rule) { return rules.at(static_cast<std::size_t>(rule)); }
  const RuleSettings& of(AlarmRule rule) const { return rules.at(static_cast<std::size_t>(rule)); }
  bool operator==(const AlarmSettings&) const = default;
};

}  // namespace verbena
