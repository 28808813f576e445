#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fleet/job_events.hpp"
#include "fleet/ranking.hpp"

namespace verbena::fleet {

struct Culprit {
  // link_down, link_flapping, device_gone, link_errors, alarm, path_loss, failing_pairs or tcp_fallback
  std::string_view cause;
  std::string_view certainty;  // shown, likely or possible
  // One end; both of a path, either of which may be at fault; none where only the victims are known.
  std::vector<End> ends;
  std::optional<std::string> address;  // of a peer that was not asked
  std::string summary;
};

struct JobBlame {
  std::vector<Culprit> culprits;  // the surest first
  std::vector<End> victims;       // they waited in vain, and nothing shows a fault of their own
};

// `events` are in order of time, with their peers.
JobBlame blame_job(const std::vector<JobEvent>& events, const std::vector<JobRail>& rails);

// Marks the ranked rails, and brings those to blame to the front.
void apply_blame(const JobBlame& blame, std::vector<JobRail>& rails);

}  // namespace verbena::fleet
