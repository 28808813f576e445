#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "http/messages.hpp"

namespace verbena {

// Makes, one at a time and on a thread of its own, the replies that could hold up a scrape.
class SlowReplies : public std::enable_shared_from_this<SlowReplies> {
 public:
  using Ticket = std::uint64_t;
  static constexpr std::size_t kMostWaiting = 16;

  // `wake` is called, from that thread, whenever a reply is ready.
  explicit SlowReplies(std::function<void()> wake) : wake_(std::move(wake)) {}

  // None if too many wait already.
  std::optional<Ticket> submit(std::function<HttpReply()> work);
  std::vector<std::pair<Ticket, HttpReply>> take_ready();

 private:
  void work_off();

  const std::function<void()> wake_;
  std::mutex mutex_;
  std::deque<std::pair<Ticket, std::function<HttpReply()>>> waiting_;
  std::vector<std::pair<Ticket, HttpReply>> ready_;
  Ticket last_ticket_ = 0;
  bool working_ = false;
};

}  // namespace verbena
