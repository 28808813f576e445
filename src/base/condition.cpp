#include "base/condition.hpp"

#include <algorithm>
#include <ctime>

namespace verbena {

Condition::Condition() {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&condition_, &attributes);
  pthread_condattr_destroy(&attributes);
}

bool Condition::wait_until(Lock& lock, MonoTime deadline) {
  deadline = std::max(deadline, MonoTime());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline.time_since_epoch());
  const std::chrono::nanoseconds rest = deadline.time_since_epoch() - seconds;
  const timespec until{seconds.count(), rest.count()};
  return pthread_cond_timedwait(&condition_, lock.mutex()->native_handle(), &until) == 0;
}

bool sleep_unless_stopped(const std::stop_token& stop, Duration duration) {
  std::mutex mutex;
  Condition stopped;
  const std::stop_callback wake(stop, [&] {
    const std::scoped_lock held(mutex);
    stopped.notify_all();
  });
  Condition::Lock lock(mutex);
  return !stopped.wait_for(lock, duration, [&stop] { return stop.stop_requested(); });
}

}  // namespace verbena
