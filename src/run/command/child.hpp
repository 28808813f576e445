#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "run/command/ending.hpp"
#include "run/command/group_witness.hpp"
#include "run/command/output_relay.hpp"

namespace verbena::run {

// The user's command. It has our input, descriptors, limits, variables, process group and signal settings, so
// only its output shows that something stands between it and whoever started us. If we are killed, so is it.
// This takes over the process's signals: make it on the main thread, before any other thread starts.
class Child {
 public:
  explicit Child(std::vector<std::unique_ptr<OutputRelay>> relays);

  // Searches PATH, as a shell would. An error has the errno of the exec, if that is what failed.
  Result<pid_t> start(const std::vector<std::string>& words, const OutputReader& reader);
  // Passes on signals until it ends. It stays a zombie, whose limits and cgroup can be read, until finish().
  Ending wait();
  // See OutputRelay::finish. From here on, a signal that asks us to stop ends us as the command ended.
  Result<> finish(const Ending& ending);

 private:
  [[noreturn]] void become_command(char* const* words, pid_t parent, int failure_pipe) const;
  std::optional<Ending> look_at_command();
  void pass_on(const siginfo_t& signal);

  sigset_t waited_for_{};
  sigset_t inherited_mask_{};
  sigset_t sent_early_{};
  struct sigaction inherited_sigchld_{};
  std::optional<GroupWitness> witness_;
  std::vector<std::unique_ptr<OutputRelay>> relays_;
  pid_t pid_ = -1;
  bool is_stopped_ = false;
  int stop_signal_ = 0;  // of job control, that was sent since we last went on
};

}  // namespace verbena::run
