#include "cli/check/recorded_trouble.hpp"

#include "base/text.hpp"
#include "model/device.hpp"
#include "store/history/reader.hpp"
#include "store/history/writer.hpp"

namespace verbena {

Result<RecordedTrouble> read_recorded_trouble(const std::string& state_dir, WallTime until, Duration span) {
  VERBENA_ASSIGN(auto reader, history::Reader::open(history::history_path(state_dir)));
  RecordedTrouble trouble{span};
  VERBENA_TRY(reader.periods(until - span, until, [&](const history::Period& period) {
    auto& counts = trouble.ports[port_name(period.device, period.port)];
    counts.recorded += period.length;
    if (const auto& level = period.levels[history::Figure::errors])
      counts.errors += level->mean * to_seconds(period.length);
  }));
  VERBENA_TRY(reader.events(until - span, until, [&](const history::Event& event) {
    if (event.kind != "port" || !event.port) return;
    unsigned& drops = trouble.ports[port_name(event.device, *event.port)].link_drops;
    if (event.name == "state" && event.state == "down") ++drops;
    if (event.name == "drops") drops += static_cast<unsigned>(parse_uint(event.state).value_or(1));
  }));
  return trouble;
}

}  // namespace verbena
