#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "alarms/engine.hpp"
#include "base/worker.hpp"

namespace verbena {

struct QueuedEvent {
  std::uint64_t sequence = 0;
  std::string node;
  AlarmEvent event;
};

// The alarms and the queue share one file, so that no crash can leave one ahead of the other.
struct AlarmState {
  AlarmMemory memory;
  std::uint64_t last_sequence = 0;
  std::vector<QueuedEvent> queue;                  // by sequence
  std::map<std::string, std::uint64_t> delivered;  // the last sequence that each receiver took
};

std::string encode_alarm_state(const AlarmState& state);
Result<AlarmState> decode_alarm_state(std::string_view bytes);
// Empty if there is no file. One that cannot be used is set aside as PATH.damaged.
AlarmState load_alarm_state(const std::string& path, const Log& log);

}  // namespace verbena
