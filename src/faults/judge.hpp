#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "derive/node_state.hpp"
#include "faults/known_issues.hpp"
#include "faults/list.hpp"
#include "model/finding.hpp"

namespace verbena {

struct Trials;  // model/trials.hpp

// What the agent's history holds of each port, by its name.
struct RecordedTrouble {
  struct Counts {
    unsigned link_drops = 0;
    double errors = 0;
    Duration recorded{};
  };
  Duration span{};
  std::map<std::string, Counts> ports;
};

struct JudgeOptions {
  Thresholds thresholds;
  std::vector<std::string> only;  // patterns; empty means all
  std::vector<std::string> skip;
  // The result may drain the node, so only the node's own faults fail.
  bool is_health_check = false;
  bool keeps_passes = true;        // and skips
  bool keeps_doubts = false;       // without those, at least the ones that keep an alarm from resolving
  const Trials* trials = nullptr;  // without them, faults that need more than a snapshot are skipped
  std::optional<std::uint64_t> least_memlock_bytes;
  Reading<RecordedTrouble> history;
  std::vector<KnownIssue> known_issues;

  bool selects(std::string_view id) const;
};

// The one judgement of a node. It has at least one finding for each selected check, if it keeps passes.
Verdict judge(const NodeState& node, const JudgeOptions& options = {});

// The same options, with as much past as those thresholds look at.
DeriveOptions with_windows(DeriveOptions options, const Thresholds& thresholds);

// The findings that are problems, the gravest first, and then the values that could not be read.
std::vector<Problem> problems_of(const NodeState& node, const Verdict& verdict);

}  // namespace verbena
