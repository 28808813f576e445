#include "config/barad_config.hpp"

namespace verbena {

Result<> read_barad_config(const Node& table, const std::string& /*folder*/, BaradConfig& /*config*/) {
  return Fields(table).finish();
}

}  // namespace verbena
