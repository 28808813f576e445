#include "transfer/tcp/page_lender.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace verbena::transfer {
namespace {

// A whole DATA frame, and the most that an ordinary user gets by default.
constexpr int kPipeBytes = 1 << 20;

// splice has no MSG_NOSIGNAL, and can raise SIGPIPE also when it has sent a part.
ssize_t splice_without_signal(int pipe, int socket, std::size_t bytes) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count = splice(pipe, nullptr, socket, nullptr, bytes, SPLICE_F_NONBLOCK);
  const int errno_value = errno;
  if (count != static_cast<ssize_t>(bytes) && sigismember(&before, SIGPIPE) == 0) {
    const timespec at_once{};
    sigtimedwait(&broken_pipe, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = errno_value;
  return count;
}

}  // namespace

bool PageLender::open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return false;
  reader_ = Fd(ends[0]);
  writer_ = Fd(ends[1]);
  return fcntl(writer_.get(), F_SETPIPE_SZ, kPipeBytes) >= 0;
}

void PageLender::take(Bytes body) {
  if (held_bytes_ > 0 || !wants(body)) return;
  const iovec pages{const_cast<std::byte*>(body.data()), body.size()};
  const ssize_t count = writer_ || open_pipe() ? vmsplice(writer_.get(), &pages, 1, SPLICE_F_NONBLOCK) : -1;
  enabled_ = count > 0;
  held_bytes_ = enabled_ ? static_cast<std::size_t>(count) : 0;
}

ssize_t PageLender::send(int socket, std::size_t bytes) {
  const ssize_t count = splice_without_signal(reader_.get(), socket, std::min(bytes, held_bytes_));
  if (count > 0) held_bytes_ -= static_cast<std::size_t>(count);
  return count;
}

}  // namespace verbena::transfer
