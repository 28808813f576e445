#include "transfer/verbs/link_watch.hpp"

#include <utility>

namespace verbena::transfer {

void LinkWatch::on_posted() {
  moved_ = moved_ || (!unconfirmed_ && !asking_);
  unconfirmed_ = true;
}

void LinkWatch::on_asked(MonoTime now) {
  asking_ = true;
  unconfirmed_ = false;
  quiet_since_ = now;
}

LinkWatch::Action LinkWatch::check(MonoTime now) {
  if (std::exchange(moved_, false)) quiet_since_ = now;
  if (now < next_check()) return Action::wait;
  return asking_ || is_disconnected() ? Action::give_up : Action::ask;
}

Deadline LinkWatch::next_check() const {
  if (is_disconnected()) return give_up_at_;
  if (asking_) return quiet_since_ + timeout_;
  return unconfirmed_ ? quiet_since_ + timeout_ / 4 : kNever;
}

}  // namespace verbena::transfer
