#pragma once

#include <map>

#include "os/fd.hpp"

namespace verbena::probe::files {

// Tells that nobody had a file open for writing while it was read, which saves reading it again. Whoever had
// it open either still has, and then the kernel refuses a read lease, or has closed it, which inotify
// reports. A shared mapping counts as open. No lease is kept, since it would hold up the file's next writer.
class WriterWatch {
 public:
  static constexpr int kNoWatch = -1;

  // Call it before the first read.
  int begin(int file);
  // False also where it cannot be known.
  bool end_undisturbed(int watch, int file);

 private:
  void read_events();

  Fd events_;
  std::map<int, bool> disturbed_;
};

}  // namespace verbena::probe::files
