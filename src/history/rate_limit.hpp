#pragma once

#include <optional>

#include "base/time.hpp"

namespace verbena::history {

// Some drivers refresh their counters once a second, so an interval can be credited with up to a second of
// traffic from before it. This moves what the link cannot have carried into the intervals that follow, which
// keeps the sum. Traffic that no such lag explains shows that the link's stated rate is too low, and from
// then on is left as it is.
class RateLimit {
 public:
  double apply(double bytes_per_second, Duration interval, std::optional<double> capacity_gbps);

 private:
  double carried_bytes_ = 0;
  std::optional<double> disproved_gbps_;
};

}  // namespace verbena::history
