#pragma once

#include <chrono>
#include <mutex>
#include <shared_mutex>

namespace verbena {

// Asking verbs about a device opens a context, which the kernel counts like any other. These keep that apart
// from the counting. Each gives up after a while, since the other side may hang on a sick device.
inline constexpr std::chrono::milliseconds kOwnContextPatience{500};

inline std::shared_timed_mutex& own_contexts_mutex() {
  static std::shared_timed_mutex mutex;
  return mutex;
}

// Hold this from before a context is opened until it is closed. The wall clock is for ThreadSanitizer, which
// does not know the lock calls that take another.
[[nodiscard]] inline auto while_own_context_is_open() {
  return std::shared_lock(own_contexts_mutex(), std::chrono::system_clock::now() + kOwnContextPatience);
}

[[nodiscard]] inline auto while_no_own_context_is_open() {
  return std::unique_lock(own_contexts_mutex(), std::chrono::system_clock::now() + kOwnContextPatience);
}

}  // namespace verbena
