#pragma once

#include <map>
#include <string>

#include "alarms/docket.hpp"

namespace verbena {

// source_stuck: a source that hangs, or keeps failing.
class SourceRule {
 public:
  void judge(const Snapshot& snapshot, const AlarmSettings& settings, Docket& docket);

 private:
  // For each source that fails now, by name and device: its count of failures before this run of them.
  std::map<std::pair<std::string, std::string>, std::uint64_t> failures_before_;
};

}  // namespace verbena
