#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "model/pod.hpp"

namespace verbena {

enum class AlarmSeverity : std::uint8_t { warning, critical };

// `repeated` is a reminder that an alarm still fires, and no change.
enum class AlarmChange : std::uint8_t { fired, repeated, resolved };

std::string_view to_string(AlarmSeverity severity);
std::string_view to_string(AlarmChange change);

// Who holds the resources that an alarm is about.
struct AlarmOwner {
  std::optional<std::int64_t> pid;
  std::optional<std::string> command;
  std::optional<std::string> job;
  std::optional<std::string> module;
  std::optional<PodName> pod;
  bool operator==(const AlarmOwner&) const = default;
};

struct Alarm {
  std::string rule;  // "link_down"
  AlarmSeverity severity = AlarmSeverity::warning;
  std::string device;      // the latest name; empty for a source that covers the node
  std::string device_key;  // Device::key, which outlives a rename
  std::optional<unsigned> port;
  // Tells apart the alarms of one rule in one place: a source, a kind of resource, an owner.
  std::string detail;
  std::optional<AlarmOwner> owner;
  std::string summary;  // one line that does not repeat subject(). It may quote a process name unescaped.
  std::string remedy;
  WallTime since;
  std::string first_device;  // the name when it fired, for receivers that know an alarm by its labels

  // The same from firing to resolving, and different for any other alarm that fires meanwhile.
  std::string id() const;
  // "mlx5_0/1", "mlx5_0" or "node"
  std::string subject() const;
  bool operator==(const Alarm&) const = default;
};

struct AlarmEvent {
  AlarmChange change = AlarmChange::fired;
  WallTime time;
  Alarm alarm;

  // "firing" or "resolved"
  std::string_view state() const { return change == AlarmChange::resolved ? "resolved" : "firing"; }
};

}  // namespace verbena
