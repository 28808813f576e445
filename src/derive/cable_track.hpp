#pragma once

#include <optional>

#include "derive/cables.hpp"

namespace verbena {

// Keeps one cable's record up to date. The record is saved whenever it changes, so it ignores small changes.
class CableTrack {
 public:
  static constexpr std::int64_t kDaysKept = 14;

  // `sampled` is the time that the cable's error rate covers, or 0 if that is not to be recorded.
  void update(const Snapshot& snapshot, CableView& cable, Duration sampled);

 private:
  void track_neighbour(MonoTime now, const CableView& cable, SeenCable& seen);
  void track_module(const Snapshot& snapshot, const CableView& cable, SeenCable& seen);
  void track_errors(const Snapshot& snapshot, double ber, Duration sampled, SeenCable& seen);

  std::optional<MonoTime> silent_since_;  // the link is up, and has no neighbour
  DailyErrorRate unsaved_;
};

}  // namespace verbena
