#pragma once

#include <string>

#include "render/top/frame.hpp"

namespace verbena::top {

inline PortRow busy_port(const std::string& name) {
  const Flow flow{.rate = "200 Gb/s", .link_share = 0.5, .history = {1, 2, 4}};
  return {.name = name,
          .is_active = true,
          .state = "active",
          .link_rate = "400 Gb/s",
          .transmit = flow,
          .receive = flow,
          .pause = "12.5%",
          .errors = "3"};
}

inline OwnerRow owner_of(const std::string& command, std::optional<double> qps) {
  OwnerRow row;
  for (OwnerField& field : row.fields) field = {"1", 1};
  row[OwnerColumn::command] = {command};
  row[OwnerColumn::job] = {"pod:7f3c9a52-1b6e-4d08-9c47-e25a80d1f6b3"};
  row[OwnerColumn::device] = {"mlx5_0"};
  row[OwnerColumn::qp] = {qps ? std::to_string(static_cast<int>(*qps)) : "?", qps};
  return row;
}

// Ports mlx5_0/1 and up; owners rank0 and up, of which the last has the most QPs.
inline Screen screen_with(unsigned ports, unsigned owners, unsigned alarms = 0) {
  Screen screen{.host = "gpu001", .time = WallTime(), .headroom = "Headroom: 54 CPUs"};
  for (unsigned i = 0; i < ports; ++i) screen.ports.push_back(busy_port("mlx5_" + std::to_string(i) + "/1"));
  for (unsigned i = 0; i < owners; ++i) screen.processes.push_back(owner_of("rank" + std::to_string(i), i));
  for (unsigned i = 0; i < alarms; ++i) {
    screen.alarms.push_back({.rule = "link_down",
                             .device = "mlx5_0",
                             .port = i + 1,
                             .summary = "is down",
                             .remedy = "Reseat it."});
  }
  return screen;
}

inline std::string drawn(const Screen& screen, View& view) {
  std::string text;
  for (const Line& line : draw_frame(screen, view)) text += line.text() + "\n";
  return text;
}

}  // namespace verbena::top
