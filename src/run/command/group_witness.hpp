#pragma once

#include <sys/types.h>

#include "os/fd.hpp"

namespace verbena::run {

// An idle process in our process group. A signal that it got too was sent to the whole group or job, as by
// Ctrl-C or scancel, and so has reached the command already. Many launchers take a second one as "kill now".
class GroupWitness {
 public:
  // Signals must be blocked.
  GroupWitness();
  ~GroupWitness() { dismiss(); }
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;

  // Ask once for each signal that this process takes. False if there is no answer.
  bool also_got(int signal_number);

 private:
  void dismiss();

  pid_t pid_ = -1;
  Fd channel_;
};

}  // namespace verbena::run
