#pragma once

#include "transfer/protocol/pinned_buffers.hpp"
#include "transfer/protocol/request_table.hpp"

namespace verbena::transfer {

// What the two directions of a connection share.
struct Common {
  Common(Options settings, const RailPlan& plan) : options(std::move(settings)), rails(options, plan) {}

  // Records a downgrade of this end, and tells the peer if it is new.
  void step_down(Downgrade downgrade, Step step);
  void tell(const Downgrade& downgrade);

  Options options;
  RailSet rails;
  RequestTable requests;
  PinnedBuffers pinned{rails};
  std::uint64_t retries = 0;
};

// Registers the fragments of one direction, and decides what a refusal leads to: a smaller fragment, a wait
// for one in flight, a timed retry, or a copy. It never waits for the other direction's fragments, since the
// peer may be waiting for this one's.
class Registrar {
 public:
  enum class Answer : std::uint8_t { granted, wait, copy };
  struct Grant {
    Answer answer = Answer::wait;
    std::size_t bytes = 0;  // from the start of what was wanted
    Region region;
  };

  Registrar(Common& common, Access access);

  Grant acquire(Way rail, Bytes wanted, Deadline now);
  void release(Way rail, const Region& region);
  // When acquire should be called again, although nothing else happens.
  Deadline retry_time() const;
  // Before each round of acquiring: a retry that is due by `now` needs no timer any more.
  void expire(Deadline now);

 private:
  struct Budget {
    Way rail;
    std::size_t most_bytes;
    std::size_t fragment_bytes = most_bytes;
    unsigned held = 0;
    unsigned successes = 0;  // in a row
    unsigned attempts = 0;
    bool waiting_for_release = false;
    // The size on which the retries were used up. Until as much is granted, fragments try once and do not
    // wait.
    std::size_t refused_bytes = 0;
    Deadline retry_time = kNever;
  };

  int try_to_register(Way rail, Bytes range, Region& region);
  void step_down(const Budget& budget, int errno_value, Step step);
  void on_success(Budget& budget, std::size_t bytes);
  static bool shrink(Budget& budget, int errno_value, std::size_t tried_bytes);
  Answer on_refusal(Budget& budget, int errno_value, std::size_t tried_bytes, Deadline now);

  Common& common_;
  Access access_;
  std::vector<Budget> budgets_;  // one for each rail
  unsigned held_ = 0;            // on all of them
  std::size_t held_bytes_ = 0;
  std::size_t too_many_bytes_ = SIZE_MAX;  // the least that memlock has refused to let this direction hold
  unsigned spared_ = 0;                    // attempts that were not made because of that
  std::pair<int, Step> last_step_{};       // which need not be explained again
};

}  // namespace verbena::transfer
