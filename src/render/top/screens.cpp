#include "render/top/screens.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "render/headroom/summary.hpp"
#include "render/resources/activity.hpp"

namespace verbena::top {

Screen Screens::update(const Round& round, std::vector<Problem> problems, const HeadroomReport& headroom) {
  const NodeState& node = *round.node;
  Screen screen{.host = node.snapshot.host.hostname.optional().value_or(""),
                .time = node.snapshot.time,
                .ports = ports_.update(node),
                .alarms = round.firing,
                .problems = std::move(problems)};
  if (const auto summary = headroom_summary(headroom)) screen.headroom = "Headroom: " + *summary;
  owners_.update(node, screen);
  if (node.activity)
    std::ranges::move(activity_problems(*node.activity), std::back_inserter(screen.problems));
  if (node.past.is_booting) {
    screen.alarms_note = fmt::format("None fires in the first {} after boot; see --boot-grace.",
                                     format_duration(node.options.boot_grace));
  }
  return screen;
}

}  // namespace verbena::top
