#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace verbena {

struct Subprocess {
  std::string program;  // a path, as find_program gives it; no shell reads it or the arguments
  std::vector<std::string> arguments;
  Duration timeout = std::chrono::seconds(5);
  std::uint64_t max_output_bytes = 256 * kKiB;  // of both streams together
  std::optional<uid_t> user;                    // for root: the program runs as this user, and in no group
};

struct SubprocessOutput {
  std::optional<int> exit_status;  // none if a signal ended it, or if SIGCHLD is ignored
  std::string out;
  std::string err;
  bool cut = false;       // it wrote more than the cap, and was killed for it
  int signal_number = 0;  // that ended it
};

// Runs programs that may hang, one at a time. Each gets a process group of its own, no input, no descriptor
// of ours, default signal handling, and our environment with LC_ALL=C. When a call returns, its group has
// been killed. If we die first, the kernel kills the program.
class SubprocessRunner {
 public:
  SubprocessRunner() = default;
  ~SubprocessRunner();
  SubprocessRunner(const SubprocessRunner&) = delete;
  SubprocessRunner& operator=(const SubprocessRunner&) = delete;

  // Fails if the program cannot start, or with timed_out. A program in uninterruptible sleep outlives
  // SIGKILL: until it has gone, further calls fail at once with timed_out, so that they cannot pile up.
  Result<SubprocessOutput> run(const Subprocess& call);

 private:
  pid_t unreaped_ = 0;
};

inline Result<SubprocessOutput> run_subprocess(const Subprocess& call) {
  return SubprocessRunner().run(call);
}

}  // namespace verbena
