#pragma once

#include <optional>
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

  // Takes over from `old`, whose collector goes on. What gives rates keeps its pace, since a sample that
  // closely follows another gives a false one. All else is read at once, and then at its pace.
  void continue_from(const Schedule& old);

  Parts take_due(MonoTime now);
  MonoTime next() const;

 private:
  struct Slot {
    Need need;
    MonoTime due;
    std::optional<MonoTime> last;  // when it was last due
  };
  std::vector<Slot> slots_;
  Parts extra_ = Parts::none;  // to be read once, out of turn
};

}  // namespace verbena
