#include "run/command/descriptors.hpp"

#include <fcntl.h>

#include <algorithm>

namespace verbena::run {

Fd above_standard_streams(int fd) {
  Fd given(fd);
  if (fd < 0 || fd > STDERR_FILENO) return given;
  return Fd(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

void close_all_but(int one, int another) {
  const long most = std::min(sysconf(_SC_OPEN_MAX), 4096L);
  for (int fd = 0; fd < most; ++fd) {
    if (fd != one && fd != another) close(fd);
  }
}

}  // namespace verbena::run
