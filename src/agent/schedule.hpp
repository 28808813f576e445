#pragma once

#include <vector>

#include "agent/sink.hpp"

namespace verbena {

struct AgentConfig;

// What the agent reads for itself. The first need is that of the counters, which sets the pace.
std::vector<Need> own_needs(const AgentConfig& config);

// When each part is next read. Periods that are multiples of one another fall due together, and time that was
// missed is skipped, not made up for.
class Schedule {
 public:
  Schedule() = default;
  // Everything is due at `start`. A part that several needs name is read at the shortest of their periods.
  Schedule(const std::vector<Need>& needs, MonoTime start);

  Parts take_due(MonoTime now);
  MonoTime next() const;

 private:
  struct Slot {
    Need need;
    MonoTime due;
  };
  std::vector<Slot> slots_;
};

}  // namespace verbena
