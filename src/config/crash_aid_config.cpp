#include "config/crash_aid_config.hpp"

namespace verbena {

Result<> read_crash_aid_config(const Node& table, const std::string& /*folder*/, CrashAidConfig& /*config*/) {
  return Fields(table).finish();
}

}  // namespace verbena
