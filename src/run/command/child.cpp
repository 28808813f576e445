#include "run/command/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "run/command/descriptors.hpp"

namespace verbena::run {
namespace {

constexpr std::array kRequestsToEnd{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

Ending commands_ending;  // for the signal handler

void set_blocked(int signal_number, bool blocked) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal_number);
  pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &one, nullptr);
}

void take_signal(int signal_number) {
  static_cast<void>(raise(signal_number));
  set_blocked(signal_number, false);
  set_blocked(signal_number, true);
}

// Whatever was pending was meant for the command.
void end_on_request(const Ending& ending) {
  commands_ending = ending;
  for (const int number : kRequestsToEnd) {
    if (std::signal(number, SIG_IGN) == SIG_IGN) continue;
    static_cast<void>(std::signal(number, [](int) { end_as(commands_ending); }));
    set_blocked(number, false);
  }
}

}  // namespace

Child::Child(std::vector<std::unique_ptr<OutputRelay>> relays) : relays_(std::move(relays)) {
  sigfillset(&waited_for_);
  pthread_sigmask(SIG_BLOCK, &waited_for_, &inherited_mask_);
  // While it is ignored, a child's status is lost.
  const struct sigaction standard{};
  sigaction(SIGCHLD, &standard, &inherited_sigchld_);
  witness_.emplace();
}

void Child::become_command(char* const* words, pid_t parent, int failure_pipe) const {
  for (const auto& relay : relays_) relay->redirect();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigaction(SIGCHLD, &inherited_sigchld_, nullptr);
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  if (getppid() == parent) execvp(words[0], words);
  const int error = errno;
  _exit(write(failure_pipe, &error, sizeof error) > 0 ? 127 : 126);
}

Result<pid_t> Child::start(const std::vector<std::string>& words, const OutputReader& reader) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
  const Fd failure = above_standard_streams(ends[0]);
  Fd commands_end = above_standard_streams(ends[1]);
  // The witness must not vouch for a signal that came before there was a command to get it.
  sigpending(&sent_early_);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) return fail_errno("fork");
  if (pid_ == 0) become_command(pointers.data(), parent, commands_end.get());
  commands_end.reset();
  if (int error = 0; read(failure.get(), &error, sizeof error) > 0) {
    waitpid(pid_, nullptr, 0);
    return fail(errno_error(error, quoted_text(words.front())));
  }
  for (const auto& relay : relays_) relay->start(reader);
  return pid_;
}

std::optional<Ending> Child::look_at_command() {
  siginfo_t news{};
  waitid(P_PID, static_cast<id_t>(pid_), &news, WEXITED | WNOHANG | WNOWAIT);
  if (news.si_pid != 0 && news.si_code == CLD_EXITED) return Ending{news.si_status};
  if (news.si_pid != 0) return Ending{128 + news.si_status, news.si_status};
  if (waitid(P_PID, static_cast<id_t>(pid_), &news, WSTOPPED | WCONTINUED | WNOHANG) == 0 && news.si_pid != 0)
    is_stopped_ = news.si_code == CLD_STOPPED;
  return std::nullopt;
}

void Child::pass_on(const siginfo_t& signal) {
  const int number = signal.si_signo;
  if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) stop_signal_ = number;
  if (number == SIGCONT) stop_signal_ = 0;
  if (number == SIGWINCH || number == SIGCONT) {
    for (const auto& relay : relays_) relay->copy_window_size();
  }
  // A command that heard of a new size before its terminal had it must hear again.
  const bool has_it = witness_->also_got(number) && getpgid(pid_) == getpgrp() && number != SIGWINCH &&
                      sigismember(&sent_early_, number) == 0;
  sigdelset(&sent_early_, number);
  if (has_it || signal.si_pid == pid_) return;
  if (signal.si_code == SI_QUEUE) {
    sigqueue(pid_, number, signal.si_value);
  } else {
    kill(pid_, number);
  }
}

Ending Child::wait() {
  while (true) {
    if (const auto ending = look_at_command()) return *ending;
    // The shell watches us. A command that a debugger or SIGSTOP holds is let go without a word to us.
    if (is_stopped_ && stop_signal_ != 0) take_signal(std::exchange(stop_signal_, 0));
    if (siginfo_t signal{}; sigwaitinfo(&waited_for_, &signal) > 0 && signal.si_signo != SIGCHLD)
      pass_on(signal);
  }
}

Result<> Child::finish(const Ending& ending) {
  witness_.reset();
  waitpid(pid_, nullptr, 0);
  end_on_request(ending);
  Result<> outcome;
  for (const auto& relay : relays_) {
    if (auto finished = relay->finish(); !finished) outcome = std::move(finished);
  }
  return outcome;
}

void end_as(const Ending& ending) {
  if (ending.signal_number != 0) {
    prctl(PR_SET_DUMPABLE, 0);
    static_cast<void>(std::signal(ending.signal_number, SIG_DFL));
    take_signal(ending.signal_number);
  }
  _exit(ending.status);
}

}  // namespace verbena::run
