#pragma once

#include <pthread.h>

#include <mutex>
#include <stop_token>

#include "base/time.hpp"

namespace verbena {

// Use this in place of std::condition_variable. Built for a glibc before 2.30, as the portable program is,
// that one waits by the wall clock, and so would sleep an hour longer after the clock was set back by an
// hour.
class Condition {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Condition();
  ~Condition() { pthread_cond_destroy(&condition_); }
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;

  void notify_one() { pthread_cond_signal(&condition_); }
  void notify_all() { pthread_cond_broadcast(&condition_); }

  void wait(Lock& lock) { pthread_cond_wait(&condition_, lock.mutex()->native_handle()); }
  void wait(Lock& lock, const auto& is_done) {
    while (!is_done()) wait(lock);
  }

  // False once the deadline has passed.
  bool wait_until(Lock& lock, MonoTime deadline);
  // These two return what `is_done` last did.
  bool wait_until(Lock& lock, MonoTime deadline, const auto& is_done) {
    while (!is_done()) {
      if (!wait_until(lock, deadline)) return is_done();
    }
    return true;
  }
  bool wait_for(Lock& lock, Duration duration, const auto& is_done) {
    return wait_until(lock, mono_now() + duration, is_done);
  }

 private:
  pthread_cond_t condition_{};
};

// False, and at once, when a stop is requested.
bool sleep_unless_stopped(const std::stop_token& stop, Duration duration);

}  // namespace verbena
