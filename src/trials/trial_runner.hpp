#pragma once

#include <optional>
#include <vector>

#include "collect/options.hpp"
#include "faults/judge.hpp"
#include "model/trials.hpp"
#include "trials/peer_trials.hpp"

namespace verbena {

struct TrialRequest {
  bool traffic_allowed = true;
  std::vector<probe::Peer> peers;
  Duration peer_timeout{};
  Duration soak{};
  std::optional<double> least_soak_gbps;
};

// What is worth trying: the active rails that this caller can use, and their devices.
TrialPlan plan_trials(const NodeState& node);

// Makes the trials that the selected checks need: devices side by side, and each step under a deadline. A
// step that hangs is left behind, and its result says that it timed out.
Trials run_trials(const NodeState& node, const JudgeOptions& settings, const TrialRequest& request,
                  const CollectOptions& options);

}  // namespace verbena
