#include "probe/files/writer_watch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/inotify.h>

#include <csignal>

#include "probe/files/disk.hpp"

namespace verbena::probe::files {

int WriterWatch::begin(int file) {
  if (const Medium medium = medium_of(file); medium != Medium::memory && medium != Medium::local_disk)
    return kNoWatch;
  if (!events_) events_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  const int watch = inotify_add_watch(events_.get(), fmt::format("/proc/self/fd/{}", file).c_str(),
                                      IN_CLOSE_WRITE | IN_MODIFY);
  // Two names of one file get the same watch, which the first keeps.
  return watch >= 0 && disturbed_.emplace(watch, false).second ? watch : kNoWatch;
}

// The kernel reports a close before it stops counting that writer, so the lease is asked for first.
bool WriterWatch::end_undisturbed(int watch, int file) {
  if (watch == kNoWatch) return false;
  // A writer that comes just now raises a signal. SIGURG is ignored, where SIGIO would end the process.
  const bool leased = fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) == 0;
  if (leased) fcntl(file, F_SETLEASE, F_UNLCK);
  read_events();
  inotify_rm_watch(events_.get(), watch);
  return !disturbed_.extract(watch).mapped() && leased;
}

// An event of a watched file has no name, so all have one size.
void WriterWatch::read_events() {
  for (inotify_event event{}; read(events_.get(), &event, sizeof event) > 0;) {
    for (auto& [watch, disturbed] : disturbed_)
      disturbed = disturbed || watch == event.wd || (event.mask & IN_Q_OVERFLOW) != 0;
  }
}

}  // namespace verbena::probe::files
