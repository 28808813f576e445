#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "explain/explanation.hpp"
#include "explain/log/job_log.hpp"
#include "explain/node_record.hpp"

namespace verbena::explain {

struct Span {
  WallTime since;
  WallTime until;

  Span with(const Span& other) const { return {std::min(since, other.since), std::max(until, other.until)}; }
};

// All that is known of one job.
struct Inquiry {
  JobLog log;
  std::vector<NodeRecord> nodes;
  std::optional<std::string> job;  // as the user named it
  std::optional<Span> span;        // in which it ran, where that is known apart from the log
  std::vector<Problem> problems;

  // From `verbena run`, which watched the job. Its logs then have their host set.
  std::optional<bool> failed;
  std::optional<CallerProcess> limits;  // the job's own
  std::vector<Candidate> seen;          // these come before any others that are as certain
};

// The time in which a history shows the job. None if it does not.
std::optional<Span> span_of_job(const history::Report& report, const std::string& job);
// The stretch of history that can bear on the job. None where nothing says when it ran.
std::optional<Span> span_to_ask(const Inquiry& inquiry);

Explanation explain(const Inquiry& inquiry);

}  // namespace verbena::explain
