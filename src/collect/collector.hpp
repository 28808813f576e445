#pragma once

#include <memory>
#include <vector>

#include "collect/options.hpp"
#include "model/snapshot.hpp"

namespace verbena {

class Lanes;
class Source;

// Reads a node, and remembers the latest reading of everything. For use from one thread.
class Collector {
 public:
  explicit Collector(const CollectOptions& options);
  ~Collector();
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  // Starts to read `parts`, and returns at once. A device that is new is read whole. Each sample of
  // counters or CPU use keeps the one before it, for rates.
  void start(Parts parts);
  // Waits until every read has ended or timed out. False if `deadline` came first. Only this call keeps a
  // hung device from holding up others, so a caller that cannot block repeats it.
  bool wait(MonoTime deadline = MonoTime::max());
  // The latest readings. It touches no device.
  Snapshot snapshot();

 private:
  Origin origin_;
  DeviceFilter filter_;
  std::unique_ptr<Lanes> lanes_;
  std::vector<std::unique_ptr<Source>> sources_;
};

// Reads `parts` once. With a window above zero, counters and CPU use are sampled twice, that far apart.
Snapshot collect_once(const CollectOptions& options, Parts parts, Duration window);

}  // namespace verbena
