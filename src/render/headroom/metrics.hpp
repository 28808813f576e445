#pragma once

#include <cstdint>

namespace verbena {

class MetricWriter;
struct Publication;  // analyze/headroom/smoothing.hpp

struct KubernetesStatus {
  bool in_step = false;  // the latest request succeeded
  std::uint64_t failures = 0;
};

// Either may be null, which adds the families without series.
void add_headroom_metrics(MetricWriter& metrics, const Publication* publication,
                          const KubernetesStatus* kubernetes);

}  // namespace verbena
