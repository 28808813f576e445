#pragma once

#include "os/fd.hpp"
#include "transfer/protocol/engine.hpp"

namespace verbena::transfer {

// What set-up hands over.
struct Established {
  Fd socket;
  std::string local;
  std::string peer;
  std::unique_ptr<Fabric> fabric;  // null for TCP alone
  Geometry peer_geometry;
  std::optional<Path> path;
  std::vector<Downgrade> downgrades;
};

// Drives an engine with the real clock, socket and queue pair, on the caller's thread.
struct Connection::State {
  State(const Options& settings, Established established);

  // Sends what can be sent now.
  void push(Deadline now);
  // Takes what has come, then pushes. False if nothing happened.
  bool step(Deadline now);
  // Steps, spins and sleeps until `done`. The error is the deadline's or the Canceller's.
  Result<> drive(const std::function<bool()>& done, Deadline deadline);
  void sleep(Deadline until);

  Options options;
  Established link;
  Engine engine;
  Deadline next_stream_check;
  bool wrote = false;
};

}  // namespace verbena::transfer
