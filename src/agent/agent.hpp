#pragma once

#include <memory>

#include "agent/setup.hpp"

namespace verbena {

// Samples a node and serves it, on threads of its own. Neither call waits for a device, a disk or the log.
class Agent {
 public:
  // Fails if the settings cannot be used.
  static Result<Agent> start(LoadSetup load, Log log);

  void reload();
  // Returns by `deadline`, with threads still running if they are stuck: the process should then end.
  void stop(MonoTime deadline);

 private:
  class Loop;
  Agent(std::shared_ptr<Loop> loop, Worker worker) : loop_(std::move(loop)), worker_(std::move(worker)) {}

  std::shared_ptr<Loop> loop_;
  Worker worker_;
};

}  // namespace verbena
