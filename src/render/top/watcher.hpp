#pragma once

#include "alarms/engine.hpp"
#include "headroom/settings.hpp"
#include "render/top/owner_rows.hpp"
#include "render/top/port_rows.hpp"

namespace verbena::top {

// Makes a board of each snapshot in a run, and remembers what rates, growth and alarms need.
class Watcher {
 public:
  explicit Watcher(const AlarmSettings& alarms = {}, HeadroomSettings headroom = {})
      : alarms_(alarms), boot_grace_(alarms.boot_grace), headroom_(std::move(headroom)) {}

  Board update(const Snapshot& snapshot);

 private:
  AlarmEngine alarms_;
  Duration boot_grace_;
  HeadroomSettings headroom_;
  PortRows ports_;
  OwnerRows owners_;
};

}  // namespace verbena::top
