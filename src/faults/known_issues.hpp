#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/snapshot.hpp"

namespace verbena {

struct JudgeOptions;

// The id of the findings that tell of expired and unused entries.
inline constexpr const char* kKnownIssuesId = "known.issues";

struct KnownIssue {
  std::uint32_t line = 0;
  // Globs, in lower case. An empty one matches all.
  std::string check;
  std::string subject;
  std::string driver;
  std::string firmware;
  std::string kernel;
  std::string reason;
  WallTime expires;  // the first moment at which it no longer holds
};

// Marks the failures and warnings that an entry accounts for as known, and adds a warning for each entry that
// has expired or that matches nothing. The time is the snapshot's.
void apply_known_issues(const Snapshot& snapshot, const JudgeOptions& options,
                        std::vector<Finding>& findings);

}  // namespace verbena
