#pragma once

#include <poll.h>

#include "verbena/transfer.hpp"

namespace verbena::transfer {

// Sleeps on descriptors, within a deadline and until cancelled.
struct Waiter {
  Deadline deadline = kNever;
  const std::optional<Canceller>& canceller;

  // Returns when one is ready, or early with none ready. The error is cancelled or timed_out.
  Result<> wait(std::span<pollfd> descriptors) const;
  // Returns only when it is ready.
  Result<> wait_for(int descriptor, short events) const;
};

}  // namespace verbena::transfer
