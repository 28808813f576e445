#pragma once

namespace verbena::run {

struct Ending {
  int status = 0;  // as a shell gives it: 128 and the number, for a signal
  int signal_number = 0;
};

// Ends this process in the same way, but leaves no core of its own.
[[noreturn]] void end_as(const Ending& ending);

}  // namespace verbena::run
