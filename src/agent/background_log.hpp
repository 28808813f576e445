#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "base/condition.hpp"
#include "base/worker.hpp"

namespace verbena {

// A log that is written by a thread of its own, so that a reader who has stopped holds up nobody else.
class BackgroundLog {
 public:
  // Beyond this, lines are left out, and the log later says how many.
  static constexpr std::size_t kMostWaitingBytes = std::size_t{1} << 20;

  static std::shared_ptr<BackgroundLog> start(Log destination);

  // While the reader keeps up, the line is out when this returns. Any thread may call it.
  void write(std::string_view line);
  // Writes what waits, and returns by `deadline`.
  void close(MonoTime deadline);

 private:
  struct Line {
    std::string text;
    std::size_t left_out_after = 0;
  };

  explicit BackgroundLog(Log destination) : destination_(std::move(destination)) {}
  void run();

  const Log destination_;
  std::mutex mutex_;
  Condition changed_;
  std::deque<Line> waiting_;
  std::size_t waiting_bytes_ = 0;
  bool writing_ = false;
  bool closed_ = false;
  Worker writer_;
};

}  // namespace verbena
