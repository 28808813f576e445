#include "config/headroom_config.hpp"

namespace verbena {

Result<> read_headroom_config(const Node& table, const std::string& /*folder*/, HeadroomConfig& /*config*/) {
  return Fields(table).finish();
}

}  // namespace verbena
