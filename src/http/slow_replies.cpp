#include "http/slow_replies.hpp"

#include <system_error>
#include <thread>
#include <utility>

namespace verbena {
namespace {

HttpReply make_guarded(const std::function<HttpReply()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    return error_reply(500, error.what());
  }
}

}  // namespace

std::optional<SlowReplies::Ticket> SlowReplies::submit(std::function<HttpReply()> work) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= kMostWaiting) return std::nullopt;
  try {
    if (!working_) std::thread([self = shared_from_this()] { self->work_off(); }).detach();
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  working_ = true;
  waiting_.emplace_back(++last_ticket_, std::move(work));
  return last_ticket_;
}

std::vector<std::pair<SlowReplies::Ticket, HttpReply>> SlowReplies::take_ready() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ready_, {});
}

void SlowReplies::work_off() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    auto [ticket, work] = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    HttpReply reply = make_guarded(std::exchange(work, nullptr));
    lock.lock();
    ready_.emplace_back(ticket, std::move(reply));
    wake_();
  }
  working_ = false;
}

}  // namespace verbena
