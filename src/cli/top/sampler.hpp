#pragma once

#include <optional>

#include "collect/collector.hpp"
#include "store/published_cables.hpp"

namespace verbena::top {

// Reads the node on a schedule without ever blocking, so that keys work while a device hangs.
class Sampler {
 public:
  Sampler(const CollectOptions& options, Duration interval) : collector_(options), interval_(interval) {}

  // Starts the reads that are due. Gives a snapshot once they have ended, or have taken a whole interval.
  std::optional<Snapshot> poll();
  MonoTime next_poll() const;

 private:
  Parts due_parts(MonoTime now);

  Collector collector_;
  Duration interval_;
  bool reading_ = false;
  bool has_sampled_ = false;
  std::size_t objects_ = 0;
  MonoTime next_sample_;
  MonoTime next_placement_;
  MonoTime next_configuration_;
  MonoTime next_cables_;
  PublishedCables published_cables_;
  MonoTime owners_started_;
};

}  // namespace verbena::top
