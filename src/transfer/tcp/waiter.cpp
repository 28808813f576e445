#include "transfer/tcp/waiter.hpp"

#include <algorithm>

#include "base/time.hpp"
#include "transfer/result.hpp"

namespace verbena::transfer {

Result<> Waiter::wait(std::span<pollfd> descriptors) const {
  // Without a descriptor of its own, for want of a free one, a Canceller has to be looked at now and then.
  constexpr Duration kBlindSleep = std::chrono::milliseconds(100);
  std::vector<pollfd> all(descriptors.begin(), descriptors.end());
  if (canceller) all.push_back({canceller->descriptor(), POLLIN, 0});
  Duration left = std::max<Duration>(deadline - mono_now(), Duration::zero());
  if (canceller && canceller->descriptor() < 0) left = std::min(left, kBlindSleep);
  const timespec timeout{.tv_sec = static_cast<time_t>(left.count() / 1'000'000'000),
                         .tv_nsec = static_cast<long>(left.count() % 1'000'000'000)};
  const int ready = ppoll(all.data(), all.size(), &timeout, nullptr);
  std::copy_n(all.begin(), descriptors.size(), descriptors.begin());
  if (canceller && canceller->cancelled()) return cancellation();
  if (ready <= 0 && mono_now() >= deadline) return Error{Code::timed_out, "the deadline passed"};
  return {};
}

Result<> Waiter::wait_for(int descriptor, short events) const {
  pollfd one{descriptor, events, 0};
  while (one.revents == 0) VERBENA_PASS(wait({&one, 1}));
  return {};
}

}  // namespace verbena::transfer
