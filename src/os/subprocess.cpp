#include "os/subprocess.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <string_view>
#include <thread>

#include "os/fd.hpp"

namespace verbena {
namespace {

// The end of a program is polled for: pidfd needs Linux 5.3, and Ascend hosts often run 4.19.
constexpr Duration kFirstExitPoll = std::chrono::microseconds(200);
constexpr Duration kLongestExitPoll = std::chrono::milliseconds(50);
constexpr Duration kReapPatience = std::chrono::milliseconds(250);

// All that the child needs, made beforehand because it may not allocate.
struct ChildPlan {
  const char* program = nullptr;
  std::vector<const char*> argv;
  std::vector<const char*> envp;
  std::array<int, 3> streams{};
  std::optional<uid_t> user;
  pid_t parent = getpid();
  long most_descriptors = std::min(sysconf(_SC_OPEN_MAX), 65536L);
  volatile int start_errno = 0;  // the child writes it, in the memory that vfork shares
};

// By system calls, since the C library would change every thread of the parent too.
bool become_user(uid_t user) {
  constexpr gid_t kNoGroup = 65534;
  return syscall(SYS_setgroups, 0, nullptr) == 0 &&
         syscall(SYS_setresgid, kNoGroup, kNoGroup, kNoGroup) == 0 &&
         syscall(SYS_setresuid, user, user, user) == 0;
}

[[noreturn]] void become_program(ChildPlan& plan) {
  struct sigaction standard{};
  standard.sa_handler = SIG_DFL;
  for (int number = 1; number < NSIG; ++number) sigaction(number, &standard, nullptr);
  bool ready = (!plan.user || become_user(*plan.user)) && setpgid(0, 0) == 0 &&
               prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == plan.parent;
  // Moved up first: if our own standard streams were closed, the pipes sit on 0 to 2.
  for (int& fd : plan.streams) fd = fcntl(fd, F_DUPFD, 3);
  for (int target = 0; target < 3; ++target) {
    ready = ready && dup2(plan.streams[static_cast<std::size_t>(target)], target) >= 0;
  }
  if (ready) {
    if (syscall(__NR_close_range, 3, ~0U, 0) != 0) {
      for (int fd = 3; fd < plan.most_descriptors; ++fd) close(fd);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execve(plan.program, const_cast<char* const*>(plan.argv.data()),
           const_cast<char* const*>(plan.envp.data()));
  }
  plan.start_errno = errno;
  _exit(127);
}

// Not posix_spawn, which cannot set the parent-death signal.
[[gnu::noinline]] pid_t start_child(ChildPlan& plan) {
  const pid_t pid = vfork();
  if (pid == 0) become_program(plan);
  if (pid < 0) plan.start_errno = errno;
  return pid;
}

Result<pid_t> spawn_program(const Subprocess& call, const std::array<int, 3>& streams) {
  ChildPlan plan{
      .program = call.program.c_str(), .argv = {call.program.c_str()}, .streams = streams, .user = call.user};
  for (const std::string& argument : call.arguments) plan.argv.push_back(argument.c_str());
  plan.argv.push_back(nullptr);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LC_ALL=")) plan.envp.push_back(*entry);
  }
  plan.envp.insert(plan.envp.end(), {"LC_ALL=C", nullptr});

  // No handler of ours may run in the child while it shares our memory.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = start_child(plan);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (plan.start_errno == 0) return pid;
  if (pid > 0) waitpid(pid, nullptr, 0);
  return fail(errno_error(plan.start_errno, call.program));
}

struct OutputPipe {
  Fd ours;
  Fd theirs;
};

Result<OutputPipe> make_output_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return OutputPipe{Fd(ends[0]), Fd(ends[1])};
}

// Reads what is there now, and closes the pipe at its end.
void drain_pipe(Fd& pipe, std::string& text, std::uint64_t max_bytes, SubprocessOutput& output) {
  std::array<char, 16384> buffer;
  while (pipe && !output.cut) {
    const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) return pipe.reset();
    const std::uint64_t room = max_bytes - output.out.size() - output.err.size();
    output.cut = static_cast<std::uint64_t>(count) > room;
    text.append(buffer.data(), std::min(static_cast<std::uint64_t>(count), room));
  }
}

// Leaves it a zombie, so that its pid cannot name another's group when we kill that.
bool has_ended(pid_t pid, SubprocessOutput& output) {
  siginfo_t info{};
  // ECHILD: whoever started us ignored SIGCHLD, so the kernel has reaped it and its status is lost.
  if (waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0) return errno == ECHILD;
  if (info.si_pid == 0) return false;
  if (info.si_code == CLD_EXITED) {
    output.exit_status = info.si_status;
  } else {
    output.signal_number = info.si_status;
  }
  return true;
}

// The program's end counts, not its pipes': a child that it left behind may hold them open.
std::optional<SubprocessOutput> gather_output(pid_t pid, Fd out, Fd err, const Subprocess& call) {
  const MonoTime deadline = mono_now() + call.timeout;
  SubprocessOutput output;
  for (Duration pause = kFirstExitPoll;;) {
    const bool ended = has_ended(pid, output);
    drain_pipe(out, output.out, call.max_output_bytes, output);
    drain_pipe(err, output.err, call.max_output_bytes, output);
    if (ended || output.cut) return output;
    if (mono_now() >= deadline) return std::nullopt;
    if (out || err) {
      std::array<pollfd, 2> pipes{{{out.get(), POLLIN, 0}, {err.get(), POLLIN, 0}}};
      poll(pipes.data(), pipes.size(), poll_timeout_ms(std::min(deadline, mono_now() + kLongestExitPoll)));
    } else {
      std::this_thread::sleep_for(pause);
      pause = std::min(2 * pause, kLongestExitPoll);
    }
  }
}

// The group's other members are ours to reap only when we are a container's init.
bool try_reap_group(pid_t pid) {
  if (waitpid(pid, nullptr, WNOHANG) == 0) return false;
  pid_t member = 0;
  do member = waitpid(-pid, nullptr, WNOHANG);
  while (member > 0);
  return member < 0;
}

bool kill_and_reap_group(pid_t pid) {
  if (kill(-pid, SIGKILL) != 0 && waitpid(pid, nullptr, WNOHANG) == 0)
    kill(pid, SIGKILL);  // it changed group
  const MonoTime deadline = mono_now() + kReapPatience;
  for (Duration pause = kFirstExitPoll; !try_reap_group(pid); pause = std::min(2 * pause, kLongestExitPoll)) {
    if (mono_now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

// Keeps the killed programs that outlived their runner, until they can be reaped.
void reap_abandoned(pid_t another) {
  struct Abandoned {
    std::mutex mutex;
    std::vector<pid_t> pids;
  };
  // Never destroyed: a lane's thread may get here while the process exits.
  static auto* const abandoned = new Abandoned;
  const std::scoped_lock lock(abandoned->mutex);
  if (another != 0) abandoned->pids.push_back(another);
  std::erase_if(abandoned->pids, try_reap_group);
}

}  // namespace

SubprocessRunner::~SubprocessRunner() { reap_abandoned(unreaped_); }

Result<SubprocessOutput> SubprocessRunner::run(const Subprocess& call) {
  const std::string name = call.program.substr(call.program.rfind('/') + 1);
  if (unreaped_ != 0 && !try_reap_group(unreaped_)) {
    return fail(Cause::timed_out,
                fmt::format("{}: process {} was killed but has not ended", name, unreaped_));
  }
  unreaped_ = 0;
  const Fd input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!input) return fail_errno("/dev/null");
  VERBENA_ASSIGN(OutputPipe out, make_output_pipe());
  VERBENA_ASSIGN(OutputPipe err, make_output_pipe());
  VERBENA_ASSIGN(const pid_t pid, spawn_program(call, {input.get(), out.theirs.get(), err.theirs.get()}));
  out.theirs.reset();
  err.theirs.reset();
  auto output = gather_output(pid, std::move(out.ours), std::move(err.ours), call);
  if (!kill_and_reap_group(pid)) unreaped_ = pid;
  if (output) return std::move(*output);
  return fail(Cause::timed_out, fmt::format("{}: no answer within {}", name, format_duration(call.timeout)));
}

}  // namespace verbena
