#include "config/history_config.hpp"

namespace verbena {

Result<> read_history_config(const Node& table, const std::string& /*folder*/, HistoryConfig& /*config*/) {
  return Fields(table).finish();
}

}  // namespace verbena
