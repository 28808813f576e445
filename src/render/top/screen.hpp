#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/alarm.hpp"
#include "render/table.hpp"
#include "render/top/graphs.hpp"

namespace verbena::top {

// One direction of a port.
struct Flow {
  Cell rate;
  std::optional<double> link_share;  // absent where bytes or the link's rate are unknown
  Samples history;
};

struct PortRow {
  std::string name;
  bool is_virtual_function = false;
  bool is_active = false;
  Cell state;
  Cell link_rate;
  Flow transmit;
  Flow receive;
  Cell pause;
  Cell errors;
};

enum class OwnerColumn : std::uint8_t {
  pid,
  command,
  job,
  device,
  ctx,
  pd,
  cq,
  qp,
  cm_id,
  srq,
  mr,
  mr_bytes,
  growth,
  activity,
};
inline constexpr std::size_t kOwnerColumnCount = 14;

struct OwnerField {
  Cell cell;
  std::optional<double> number;  // what it sorts by, in a column of numbers
};

struct OwnerRow {
  std::array<OwnerField, kOwnerColumnCount> fields;

  OwnerField& operator[](OwnerColumn column) { return fields.at(static_cast<std::size_t>(column)); }
  const OwnerField& operator[](OwnerColumn column) const {
    return fields.at(static_cast<std::size_t>(column));
  }
};

// All that `top` can show, whatever the size of the screen.
struct Screen {
  std::string host;
  std::optional<WallTime> time;  // absent until the first sample
  std::string headroom;
  std::vector<PortRow> ports;
  std::vector<OwnerRow> processes;
  std::vector<OwnerRow> jobs;
  std::string owners_note;  // why owners are unknown or incomplete
  std::vector<Alarm> alarms;
  std::string alarms_note;  // why none can fire
  std::vector<Problem> problems;
};

}  // namespace verbena::top
