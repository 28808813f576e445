#pragma once

#include <memory>
#include <mutex>

#include "collect/lanes.hpp"
#include "collect/options.hpp"
#include "model/snapshot.hpp"

namespace verbena {

// One origin of readings. Both calls come from the collector's thread and must not block.
class Source {
 public:
  virtual ~Source() = default;
  // Submits the jobs that read `parts`.
  virtual void start(Parts parts, Lanes& lanes) = 0;
  // Adds the latest readings. What a stuck job should have read is unknown, not its last value.
  virtual void fill(Snapshot& snapshot, const Lanes& lanes) = 0;
};

// Hands the result of a job to its source.
template <class T>
class Latest {
 public:
  void set(std::shared_ptr<const T> value) {
    const std::scoped_lock lock(mutex_);
    value_.swap(value);
  }
  std::shared_ptr<const T> get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
};

inline Error timed_out_waiting(Duration timeout, const std::string& what) {
  return {Cause::timed_out, "timed out after " + format_duration(timeout) + " waiting for " + what};
}

// Null if it was never read.
template <class T>
std::shared_ptr<const Reading<T>> unless_stuck(const Latest<Reading<T>>& latest, bool stuck, Duration timeout,
                                               const char* what) {
  return stuck ? std::make_shared<const Reading<T>>(timed_out_waiting(timeout, what)) : latest.get();
}

// The collector fills a snapshot from these, in this order.
std::unique_ptr<Source> make_host_source(const CollectOptions& options);
std::unique_ptr<Source> make_device_source(const CollectOptions& options);
std::unique_ptr<Source> make_pci_source(const CollectOptions& options);
std::unique_ptr<Source> make_cable_source(const CollectOptions& options);
std::unique_ptr<Source> make_resource_source(const CollectOptions& options);
std::unique_ptr<Source> make_npu_source(const CollectOptions& options);
std::unique_ptr<Source> make_rds_source(const CollectOptions& options);
std::unique_ptr<Source> make_caller_source(const CollectOptions& options);
std::unique_ptr<Source> make_placement_source(const CollectOptions& options);

}  // namespace verbena
