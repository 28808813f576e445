#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>

#include "os/fd.hpp"
#include "verbena/transfer.hpp"

namespace verbena::transfer {

struct Canceller::State {
  std::atomic<bool> cancelled{false};
  Fd event{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};  // never read, so it stays readable
};

Canceller::Canceller() : state_(std::make_shared<State>()) {}

void Canceller::cancel() const {
  const int interrupted_errno = errno;
  state_->cancelled = true;
  eventfd_write(state_->event.get(), 1);
  errno = interrupted_errno;
}

bool Canceller::cancelled() const { return state_->cancelled; }

int Canceller::descriptor() const { return state_->event.get(); }

}  // namespace verbena::transfer
