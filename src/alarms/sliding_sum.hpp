#pragma once

#include <vector>

#include "base/time.hpp"

namespace verbena {

// The sum of what was added within a window of time, in bounded memory: an amount may be counted for up to
// 1/64 of the window too long.
class SlidingSum {
 public:
  void add(MonoTime time, double amount, Duration window) {
    if (buckets_.empty() || time - buckets_.back().opened > window / kBuckets) buckets_.push_back({time});
    buckets_.back().last = time;
    buckets_.back().amount += amount;
  }

  double sum(MonoTime now, Duration window) {
    std::erase_if(buckets_, [&](const Bucket& bucket) { return now - bucket.last >= window; });
    double total = 0;
    for (const Bucket& bucket : buckets_) total += bucket.amount;
    return total;
  }

 private:
  static constexpr int kBuckets = 64;
  struct Bucket {
    MonoTime opened;
    MonoTime last;
    double amount = 0;
  };
  std::vector<Bucket> buckets_;
};

}  // namespace verbena
