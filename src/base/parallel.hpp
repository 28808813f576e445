#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace verbena {

// Calls `work` with each index below `count`, on at most `threads` threads, of which the caller's is one.
// The first exception ends the work, and is thrown on the caller's thread.
inline void for_each_in_parallel(std::size_t count, std::size_t threads,
                                 const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::exception_ptr failure;
  std::mutex failure_mutex;
  const auto drain = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      const std::scoped_lock lock(failure_mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < std::min(count, threads)) others.emplace_back(drain);
  } catch (const std::exception&) {
    // Login nodes limit threads and memory. The threads that did start do all of the work.
  }
  drain();
  others.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace verbena
