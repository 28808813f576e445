#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "alarms/watcher.hpp"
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
  std::string salt;                                // of the digests that stand in for the names of holders
};

std::string encode_alarm_state(const AlarmState& state);
Result<AlarmState> decode_alarm_state(std::string_view bytes);
Result<AlarmState> read_alarm_state(const std::string& path);
// For the agent. Empty if there is no file. One that cannot be used is set aside as PATH.damaged.
AlarmState load_alarm_state(const std::string& path, const Log& log);

// Sequence numbers count on from the time in milliseconds, so the file's time of modification can say how far
// they got when its content cannot: a full disk still lets that be set. 0 if there is no file.
std::uint64_t sequence_mark(const std::string& path);
void set_sequence_mark(const std::string& path, std::uint64_t sequence);

}  // namespace verbena
