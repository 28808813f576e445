#pragma once

#include <memory>

#include "run/watch/sightings.hpp"

namespace verbena::run {

// Samples the command's processes on a thread of its own: often at first, when most failures come, and then
// seldom enough to cost them nothing.
class ProcessWatch {
 public:
  ProcessWatch();

  void start(unsigned pid);
  // Asks for a sample soon, since a process that prints may be about to end. From any thread.
  void hurry() const;
  // Call it while the command is a zombie. It does not wait for a sample that is under way.
  Sightings stop();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  unsigned pid_ = 0;
};

}  // namespace verbena::run
