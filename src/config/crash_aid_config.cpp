#include "config/crash_aid_config.hpp"

#include "config/bounded.hpp"

namespace verbena {

Result<> read_crash_aid_config(const Node& table, const std::string& /*folder*/, CrashAidConfig& config) {
  Fields fields(table);
  fields.read("enabled", config.enabled);
  read_bounded(fields, "interval", config.interval, std::chrono::milliseconds(100), std::chrono::hours(24));
  read_bounded(fields, "boots", config.boots, 2, 100);
  return fields.finish();
}

}  // namespace verbena
