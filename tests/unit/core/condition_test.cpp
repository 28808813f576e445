#include "base/condition.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace verbena {
namespace {

TEST(Condition, AWaitEndsNoSoonerThanItsDeadline) {
  std::mutex mutex;
  Condition never;
  Condition::Lock lock(mutex);
  const MonoTime deadline = mono_now() + std::chrono::milliseconds(20);
  EXPECT_FALSE(never.wait_until(lock, deadline, [] { return false; }));
  EXPECT_GE(mono_now(), deadline);
  EXPECT_FALSE(never.wait_until(lock, MonoTime::min()));
}

TEST(Condition, ANotificationEndsAWaitWithNoDeadlineInSight) {
  std::mutex mutex;
  Condition changed;
  bool done = false;
  Condition::Lock lock(mutex);
  const std::jthread other([&] {
    const std::scoped_lock held(mutex);
    done = true;
    changed.notify_one();
  });
  EXPECT_TRUE(changed.wait_until(lock, MonoTime::max(), [&done] { return done; }));
}

TEST(Condition, AStopCutsASleepShort) {
  EXPECT_TRUE(sleep_unless_stopped(std::stop_token(), std::chrono::milliseconds(1)));
  bool slept = true;
  {
    const std::jthread sleeper(
        [&slept](const std::stop_token& stop) { slept = sleep_unless_stopped(stop, std::chrono::hours(1)); });
  }
  EXPECT_FALSE(slept);
}

}  // namespace
}  // namespace verbena
