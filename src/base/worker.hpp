#pragma once

#include <functional>
#include <future>
#include <string_view>
#include <thread>
#include <utility>

#include "base/time.hpp"

namespace verbena {

// Writes one line of the agent's log, from any thread.
using Log = std::function<void(std::string_view)>;

// A thread that is waited for only up to a deadline, since a disk, a resolver or a log reader may hold it for
// ever. So its body must own, by shared_ptr, all that it touches.
class Worker {
 public:
  Worker() = default;
  explicit Worker(std::function<void()> body) {
    std::promise<void> promise;
    ended_ = promise.get_future();
    std::thread([work = std::move(body), done = std::move(promise)]() mutable {
      std::exchange(work, nullptr)();
      done.set_value();
    }).detach();
  }

  // False if it still runs at `deadline`.
  bool wait(MonoTime deadline) const {
    return !ended_.valid() || ended_.wait_until(deadline) == std::future_status::ready;
  }

 private:
  std::future<void> ended_;
};

}  // namespace verbena
