#pragma once

#include <algorithm>

#include "base/time.hpp"
#include "transfer/protocol/records.hpp"

namespace verbena::transfer {

// Finds a dead link on iWARP. There a send completes once TCP has taken it, and TCP tries for many minutes,
// so no completion ever fails in time. When all has been quiet for a while since something was sent, the
// peer's device is asked for an empty read, which it answers whatever its program is doing.
class LinkWatch {
 public:
  enum class Action : std::uint8_t { wait, ask, give_up };

  explicit LinkWatch(Duration timeout) : timeout_(timeout) {}

  void on_posted();
  void on_completion() { moved_ = true; }
  void on_asked(MonoTime now);
  void on_answer() { asking_ = false; }
  // The queue pair's connection has ended. A peer that ended it says why over TCP, which is given some time.
  void on_disconnected(MonoTime now) { give_up_at_ = std::min(give_up_at_, now + timeout_ / 4); }
  bool is_disconnected() const { return give_up_at_ != kNever; }

  // To be called when no completion was waiting at `now`.
  Action check(MonoTime now);
  Deadline next_check() const;

 private:
  Duration timeout_;
  MonoTime quiet_since_;
  Deadline give_up_at_ = kNever;
  bool moved_ = false;        // since the last check
  bool unconfirmed_ = false;  // something was posted after the last question
  bool asking_ = false;
};

}  // namespace verbena::transfer
