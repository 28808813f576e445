#include "model/alarm.hpp"

#include <fmt/core.h>

#include "base/enum_names.hpp"
#include "model/device.hpp"

namespace verbena {

std::string_view to_string(AlarmSeverity severity) {
  return EnumNames<AlarmSeverity, 2>{{"warning", "critical"}}.name(severity);
}

std::string_view to_string(AlarmChange change) {
  return EnumNames<AlarmChange, 3>{{"fired", "repeated", "resolved"}}.name(change);
}

std::string Alarm::id() const {
  return fmt::format("{}|{}|{}|{}", rule, device_key, port ? std::to_string(*port) : "", detail);
}

std::string Alarm::subject() const {
  if (device.empty()) return "node";
  return port ? port_name(device, *port) : device;
}

}  // namespace verbena
