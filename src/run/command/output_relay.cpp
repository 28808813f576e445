#include "run/command/output_relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/units.hpp"
#include "run/command/descriptors.hpp"

namespace verbena::run {
namespace {

constexpr std::size_t kRelayBytes = 64 * kKiB;

// Gives the errno, or 0. Whoever shares the stream may have made it non-blocking.
int write_patiently(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(stream, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (pollfd room{stream, POLLOUT, 0}; errno == EAGAIN) {
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

bool same_modes(const termios& a, const termios& b) {
  return a.c_iflag == b.c_iflag && a.c_oflag == b.c_oflag && a.c_lflag == b.c_lflag &&
         std::memcmp(a.c_cc, b.c_cc, sizeof a.c_cc) == 0;
}

}  // namespace

Result<std::vector<std::unique_ptr<OutputRelay>>> OutputRelay::for_standard_streams() {
  struct stat out{};
  struct stat err{};
  std::vector<std::vector<int>> groups;
  if (fstat(STDOUT_FILENO, &out) == 0) groups.push_back({STDOUT_FILENO});
  if (fstat(STDERR_FILENO, &err) == 0) {
    if (groups.empty() || out.st_dev != err.st_dev || out.st_ino != err.st_ino) groups.emplace_back();
    groups.back().push_back(STDERR_FILENO);
  }
  std::vector<std::unique_ptr<OutputRelay>> relays;
  for (std::vector<int>& streams : groups) {
    relays.emplace_back(new OutputRelay(std::move(streams)));
    VERBENA_TRY(relays.back()->open());
  }
  return relays;
}

Result<> OutputRelay::open() {
  // Without /dev/pts, as in some containers, the command still runs.
  if (termios modes{}; tcgetattr(streams_.front(), &modes) != 0 || !open_terminal(modes)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
    source_ = above_standard_streams(ends[0]);
    commands_end_ = above_standard_streams(ends[1]);
    fchmod(commands_end_.get(), 0622);  // A command that changes user may still open /dev/stdout.
  }
  stop_ = above_standard_streams(eventfd(0, EFD_CLOEXEC));
  if (!stop_ || !commands_end_ || fcntl(source_.get(), F_SETFL, O_NONBLOCK) != 0) return fail_errno("pipe");
  buffer_.resize(kRelayBytes);
  return {};
}

// It is nobody's controlling terminal, so the keyboard, Ctrl-C and job control stay with the real one.
Result<> OutputRelay::open_terminal(const termios& modes) {
  source_ = above_standard_streams(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!source_ || unlockpt(source_.get()) != 0) return fail_errno("opening a terminal");
  commands_end_ = above_standard_streams(ioctl(source_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios own = modes;
  own.c_oflag &= ~tcflag_t{OPOST};  // The real terminal does that.
  if (tcsetattr(commands_end_.get(), TCSANOW, &own) != 0 || tcgetattr(source_.get(), &own) != 0)
    return fail_errno("opening a terminal");
  modes_ = own;
  is_terminal_ = true;
  copy_window_size();
  return {};
}

void OutputRelay::redirect() const {
  for (const int stream : streams_) dup2(commands_end_.get(), stream);
}

void OutputRelay::start(OutputReader reader) {
  reader_ = std::move(reader);
  commands_end_.reset();
  thread_ = std::thread([this] { relay_until_stopped(); });
}

void OutputRelay::copy_window_size() const {
  if (winsize size{}; is_terminal_ && ioctl(streams_.front(), TIOCGWINSZ, &size) == 0)
    ioctl(source_.get(), TIOCSWINSZ, &size);
}

// Curses sets the keyboard's modes through its output.
void OutputRelay::copy_modes() {
  termios wanted{};
  termios real{};
  if (!is_terminal_ || tcgetattr(source_.get(), &wanted) != 0 || same_modes(wanted, modes_)) return;
  if (tcgetpgrp(streams_.front()) != getpgrp() || tcgetattr(streams_.front(), &real) != 0) return;
  modes_ = wanted;
  wanted.c_oflag |= real.c_oflag & OPOST;
  wanted.c_cflag = real.c_cflag;
  tcsetattr(streams_.front(), TCSADRAIN, &wanted);
}

OutputRelay::Flow OutputRelay::relay_once() {
  const ssize_t count = read(source_.get(), buffer_.data(), buffer_.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return Flow::idle;
  copy_modes();
  if (count <= 0) return Flow::ended;
  const std::string_view bytes(buffer_.data(), static_cast<std::size_t>(count));
  bytes_read_ += bytes.size();
  const int error = write_patiently(streams_.front(), bytes);
  if (reader_) hand_over(bytes);
  // A command whose reader has gone must learn of it. A full disk need not end it, and may pass.
  if (error == EPIPE || error == ECONNRESET || (error == EIO && is_terminal_)) return Flow::ended;
  if (error != 0) write_error_ = error;
  return Flow::moved;
}

void OutputRelay::hand_over(std::string_view bytes) {
  const std::size_t whole = bytes.rfind('\n') + 1;
  if (whole > 0) {
    unfinished_line_ += bytes.substr(0, whole);
    reader_(unfinished_line_);
    unfinished_line_.clear();
  }
  if (unfinished_line_.size() < kRelayBytes) unfinished_line_ += bytes.substr(whole);
}

void OutputRelay::relay_until_stopped() {
  std::array<pollfd, 2> waits{{{source_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
  Flow flow = Flow::idle;
  while (flow != Flow::ended && waits[1].revents == 0) {
    poll(waits.data(), waits.size(), -1);
    flow = relay_once();
  }
  // What is left is at most a pipe's worth. A process that outlives the command may write for ever.
  const std::size_t capacity = std::max<std::size_t>(kMiB, std::max(0, fcntl(source_.get(), F_GETPIPE_SZ)));
  for (const std::size_t last = bytes_read_ + capacity; flow != Flow::ended && bytes_read_ < last;) {
    flow = relay_once();
    if (flow == Flow::idle) break;
  }
  if (!unfinished_line_.empty()) reader_(unfinished_line_ + "\n");
  ended_ = flow == Flow::ended;
  // The number stays taken, since another thread may be about to set the window's size through it.
  if (ended_) dup3(stop_.get(), source_.get(), O_CLOEXEC);
}

// It takes no signal, so that it ends only after the processes that it serves.
void OutputRelay::leave_relay_behind() {
  reader_ = nullptr;
  if (fork() != 0) return;
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  close_all_but(source_.get(), streams_.front());
  for (pollfd wait{source_.get(), POLLIN, 0}; relay_once() != Flow::ended;) poll(&wait, 1, -1);
  _exit(0);
}

Result<> OutputRelay::finish() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
  if (!ended_) leave_relay_behind();
  source_.reset();
  if (write_error_ == 0) return {};
  return fail(
      errno_error(write_error_, streams_.front() == STDOUT_FILENO ? "standard output" : "standard error"));
}

}  // namespace verbena::run
