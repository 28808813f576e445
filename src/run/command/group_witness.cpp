#include "run/command/group_witness.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "os/files.hpp"
#include "run/command/descriptors.hpp"

namespace verbena::run {
namespace {

[[noreturn]] void be_witness(int channel, std::size_t command_line_bytes) {
  close_all_but(channel, channel);
  // A signal for "verbena", by name, is not one for the group.
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  if (command_line_bytes > kName.size()) {
    std::memset(program_invocation_name, 0, command_line_bytes);
    kName.copy(program_invocation_name, kName.size());
  }
  for (unsigned char number = 0; read(channel, &number, 1) == 1;) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, number);
    // Slurm and systemd signal a job's processes one by one.
    const timespec patience{.tv_nsec = 50'000'000};
    const bool got = sigtimedwait(&asked, nullptr, &patience) > 0;
    if (write(channel, &got, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

GroupWitness::GroupWitness() {
  // Under an explicit dynamic loader the command line begins before our own name.
  const std::string command_line = read_file("/proc/self/cmdline", 64 * kMiB).value_or("");
  const bool is_ours = std::strcmp(command_line.c_str(), program_invocation_name) == 0;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  channel_ = above_standard_streams(ends[0]);
  const Fd theirs(ends[1]);
  pid_ = fork();
  if (pid_ == 0) be_witness(theirs.get(), is_ours ? command_line.size() : 0);
}

bool GroupWitness::also_got(int signal_number) {
  constexpr int kPatienceMs = 5000;
  const auto number = static_cast<unsigned char>(signal_number);
  pollfd answer{channel_.get(), POLLIN, 0};
  bool got = false;
  if (pid_ < 0 || send(channel_.get(), &number, 1, MSG_NOSIGNAL) != 1 || poll(&answer, 1, kPatienceMs) != 1 ||
      read(channel_.get(), &got, 1) != 1)
    dismiss();
  return got;
}

void GroupWitness::dismiss() {
  if (const pid_t pid = std::exchange(pid_, -1); pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
}

}  // namespace verbena::run
