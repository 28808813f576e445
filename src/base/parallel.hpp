#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

namespace verbena {

// Calls `work` with each index below `count`, on at most `threads` threads, of which the caller's is one.
inline void for_each_in_parallel(std::size_t count, std::size_t threads,
                                 const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < std::min(count, threads)) others.emplace_back(drain);
  } catch (const std::system_error&) {
    // Login nodes limit threads. Those that did start do all of the work.
  }
  drain();
}

}  // namespace verbena
