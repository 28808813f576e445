#pragma once

#include <set>
#include <string>
#include <string_view>

#include "explain/log/job_log.hpp"

namespace verbena::explain {

struct Pattern;

// Reads one stream of any length into a JobLog, in bounded memory. Several readers may share a log, on one
// thread.
class LogReader {
 public:
  LogReader(JobLog& log, LogFile file);

  // The stream may be cut anywhere.
  void feed(std::string_view bytes);
  void finish();

 private:
  void scan(std::size_t limit);
  void take(const Pattern& pattern, std::size_t start, std::size_t end);
  void keep(LogEvent event);
  void note_progress(std::size_t until);
  std::uint64_t line_at(std::size_t offset);

  JobLog& log_;
  std::size_t file_;
  std::string window_;
  // Offsets into the window.
  std::size_t scanned_ = 0;
  std::size_t counted_ = 0;
  std::size_t after_trouble_ = 0;
  std::uint64_t newlines_ = 0;  // before counted_
  bool has_failed_ = false;
  std::set<std::size_t> survivable_;  // events that no progress has followed yet
};

}  // namespace verbena::explain
