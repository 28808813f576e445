#include "agent/background_log.hpp"

#include <fmt/core.h>

namespace verbena {
namespace {

// What a reader that stops costs, once.
constexpr Duration kLongestLineWait = std::chrono::milliseconds(100);

}  // namespace

std::shared_ptr<BackgroundLog> BackgroundLog::start(Log destination) {
  std::shared_ptr<BackgroundLog> log(new BackgroundLog(std::move(destination)));
  log->writer_ = Worker([log] { log->run(); });
  return log;
}

void BackgroundLog::write(std::string_view line) {
  std::unique_lock lock(mutex_);
  if (!waiting_.empty() && waiting_bytes_ + line.size() > kMostWaitingBytes) {
    ++waiting_.back().left_out_after;
    return;
  }
  const auto is_idle = [this] { return waiting_.empty() && !writing_; };
  const bool keeps_up = is_idle();
  waiting_.push_back({std::string(line)});
  waiting_bytes_ += line.size();
  changed_.notify_all();
  if (keeps_up) changed_.wait_for(lock, kLongestLineWait, is_idle);
}

void BackgroundLog::close(MonoTime deadline) {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }
  writer_.wait(deadline);
}

void BackgroundLog::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return closed_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const Line line = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= line.text.size();
    writing_ = true;
    lock.unlock();
    destination_(line.text);
    if (line.left_out_after > 0)
      destination_(fmt::format("the log was not being read; lines left out here: {}", line.left_out_after));
    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace verbena
