#include "config/history_config.hpp"

#include "config/bounded.hpp"

namespace verbena {

Result<> read_history_config(const Node& table, const std::string& /*folder*/, HistoryConfig& config) {
  using namespace std::chrono_literals;
  constexpr std::uint64_t kLeastBytes = 64 * kKiB;
  constexpr std::uint64_t kMostBytes = 1024 * kGiB;
  Fields fields(table);
  fields.read("enabled", config.enabled);
  read_bounded(fields, "period", config.period, 10ms, history::kMaxPeriod);
  read_bounded(fields, "max_age", config.max_age, 1s, 3650 * 24h);
  if (fields.read_size("max_size", config.max_bytes) &&
      (config.max_bytes < kLeastBytes || config.max_bytes > kMostBytes)) {
    fields.check(fields.take("max_size")->reject("must be from 64KiB to 1TiB"));
  }
  return fields.finish();
}

}  // namespace verbena
