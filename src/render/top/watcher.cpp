#include "render/top/watcher.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "derive/ports.hpp"
#include "render/headroom/summary.hpp"

namespace verbena::top {

Board Watcher::update(const Snapshot& snapshot) {
  alarms_.update(snapshot);
  Board board{.host = snapshot.host.hostname ? *snapshot.host.hostname : "",
              .time = snapshot.time,
              .ports = ports_.update(snapshot),
              .alarms = alarms_.firing(),
              .problems = find_problems(snapshot)};
  if (const auto summary = headroom_summary(snapshot, headroom_)) board.headroom = "Headroom: " + *summary;
  owners_.update(snapshot, board);
  if (snapshot.host.uptime && *snapshot.host.uptime < boot_grace_) {
    board.alarms_note =
        fmt::format("None fires in the first {} after boot; see --boot-grace.", format_duration(boot_grace_));
  }
  return board;
}

}  // namespace verbena::top
