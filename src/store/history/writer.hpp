#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/history.hpp"
#include "store/history/chapters.hpp"
#include "store/history/job_ids.hpp"

namespace verbena::history {

// The history's file in a state folder.
std::string history_path(const std::string& state_folder);

// Appends to a history, and keeps it within its size and age. After any failure it opens the file afresh, so
// it recovers once a full disk has room or a deleted file can be made again.
class Writer {
 public:
  explicit Writer(std::string path) : path_(std::move(path)) {}

  // All of the batch is stored, or none. A damaged file is renamed, and a new one begun.
  Result<> write(const Batch& batch, const Settings& settings, MonoTime now);
  // The wall clock jumped after the last record that was written. Corrects the times that it got wrong.
  void follow_clock_step(Duration step);
  // Makes the next write examine the whole file, as the first one does.
  void suspect_damage();
  // What an operator should hear of, since the last call.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }

 private:
  struct OpenChapter {
    Chapter chapter;
    std::int64_t begun_ms;
    JobIds job_ids;
  };

  Result<> open();
  void close();
  Result<> begin_chapter();
  Result<> try_write(const Batch& batch, const Settings& settings, MonoTime now);
  Result<> set_aside(const Error& damage);

  std::string path_;
  std::optional<Database> database_;
  std::optional<OpenChapter> open_;
  std::optional<Chapter> first_by_this_clock_;  // since the start, or the clock's last step
  std::optional<MonoTime> counted_until_;       // by the history's own clock
  bool examined_ = false;
  std::vector<std::string> notices_;
};

}  // namespace verbena::history
