#pragma once

#include "alarms/watcher.hpp"
#include "headroom/report.hpp"
#include "render/top/owner_rows.hpp"
#include "render/top/port_rows.hpp"

namespace verbena::top {

// Lays out each round of a run, and remembers what the graphs and the growth column need.
class Screens {
 public:
  Screen update(const Round& round, std::vector<Problem> problems, const HeadroomReport& headroom);

 private:
  PortRows ports_;
  OwnerRows owners_;
};

}  // namespace verbena::top
