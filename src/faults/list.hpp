#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/alarm.hpp"

namespace verbena {

class NodeState;
namespace faults {
class Findings;
}

// A figure that a fault is held to. Users set it as `name` under [alarms.ALARM].
struct Threshold {
  enum Kind : std::uint8_t { count, rate, fraction, seconds, globs };

  std::string_view alarm;
  std::string_view name;
  Kind kind = count;
  double fallback = 0;

  std::string key() const { return std::string(alarm) + "." + std::string(name); }
};

// Those that the user has set, by key.
struct Thresholds {
  std::map<std::string, double> numbers;
  std::map<std::string, std::vector<std::string>> lists;

  double number(const Threshold& threshold) const;
  std::span<const std::string> list(const Threshold& threshold) const;
  bool operator==(const Thresholds&) const = default;
};

// What an alarm adds to its findings: time.
struct AlarmTiming {
  AlarmSeverity severity = AlarmSeverity::warning;
  Duration fire_after{};   // the finding must last this long; 0 fires at the first sample
  Duration clear_after{};  // and be absent this long
  Duration repeat{};       // between reminders; 0 for none
  bool enabled = true;

  bool operator==(const AlarmTiming&) const = default;
};

// What a fault needs beyond a snapshot.
enum class Needs : std::uint8_t { snapshot, live_kernel, traffic };

// One thing that can be wrong. Several faults may make up one check, or raise one alarm; the first of them in
// the list gives the check's title, or the alarm's timing.
struct Fault {
  std::string_view id;     // of its check
  std::string_view alarm;  // none for what only `check` can find
  AlarmTiming timing;
  std::vector<Threshold> thresholds;
  Needs needs = Needs::snapshot;
  bool required = false;       // an unknown leaves the run undecided
  bool chooses_ports = false;  // by a library's own list, or because the user asked for all
  bool needs_link = true;      // a port that is not active cannot show that the fault has gone
  std::string_view title;      // what holds when it passes
  std::string_view symptom;    // when it is missed
  std::string_view rule;
  std::string_view if_nothing;  // why the check is skipped, when it finds nothing to judge
  void (*judge)(const NodeState& node, faults::Findings& findings) = nullptr;
};

// In the order of their findings. Those of one check stand together.
std::span<const Fault> fault_list();
// The first fault of each check, and of each alarm.
std::vector<const Fault*> check_list();
std::vector<const Fault*> alarm_list();
// Null for a rule that this version does not have.
const Fault* find_alarm(std::string_view rule);

// `pattern` is an id, a group ("port") or a glob ("port.*").
bool check_matches(const std::string& pattern, std::string_view id);

}  // namespace verbena
