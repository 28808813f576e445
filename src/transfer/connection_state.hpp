#pragma once

#include "os/fd.hpp"
#include "transfer/protocol/engine.hpp"
#include "transfer/tcp/page_lender.hpp"

namespace verbena::transfer {

// What set-up hands over.
struct Established {
  Fd socket;
  std::string local;
  std::string peer;
  std::vector<std::unique_ptr<Fabric>> fabrics;  // those of the plan; none for TCP alone
  RailPlan plan;
  std::vector<Downgrade> downgrades;
};

// Spinning pays only while the peer runs on another core and answers soon. After a spin in vain, some waits
// sleep at once: twice as many each time, up to a bound.
class Spinner {
 public:
  bool keeps_spinning(bool within_time) {
    if (phase_ == Phase::working) {
      phase_ = skips_ > 0 ? Phase::sleeping : Phase::spinning;
      skips_ -= skips_ > 0 ? 1 : 0;
    }
    if (phase_ == Phase::spinning && !within_time) {
      phase_ = Phase::sleeping;
      skips_ = std::exchange(penalty_, std::min(2 * penalty_ + 1, kMaxSkips));
    }
    return phase_ == Phase::spinning;
  }

  void on_progress() {
    if (phase_ == Phase::spinning) penalty_ = 0;
    phase_ = Phase::working;
  }

 private:
  static constexpr unsigned kMaxSkips = 15;
  enum class Phase : std::uint8_t { working, spinning, sleeping };
  Phase phase_ = Phase::working;
  unsigned skips_ = 0;
  unsigned penalty_ = 0;
};

// Drives an engine with the real clock, socket and queue pairs, on the caller's thread.
struct Connection::State {
  State(const Options& settings, Established established);

  // Waits for the rails to come up, and gives them up at `deadline` if none has.
  Result<> start_rails(Deadline deadline);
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
  std::optional<Path> path;
  PageLender lender{options.zero_copy};
  Spinner spinner;
  Deadline next_stream_check;
  bool awaits_bulk = false;
  bool wrote = false;
};

}  // namespace verbena::transfer
