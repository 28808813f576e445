#include "faults/judge.hpp"

#include "faults/fault.hpp"
#include "model/trials.hpp"

namespace verbena {
namespace {

// Null if it can be judged.
const char* obstacle_to(const Fault& fault, const Trials* trials) {
  if (fault.needs != Needs::snapshot && trials == nullptr) return "it needs the live kernel";
  return fault.needs == Needs::traffic && !trials->traffic_allowed ? "it moves data" : nullptr;
}

CheckStatus result_of(const std::vector<Finding>& findings) {
  CheckStatus result = CheckStatus::pass;
  for (const Finding& finding : findings) {
    if (finding.status == CheckStatus::fail) return CheckStatus::fail;
    if (finding.status == CheckStatus::unknown && finding.required) result = CheckStatus::unknown;
  }
  return result;
}

}  // namespace

bool JudgeOptions::selects(std::string_view id) const {
  const auto matches = [id](const std::string& pattern) { return check_matches(pattern, id); };
  return (only.empty() || std::ranges::any_of(only, matches)) && std::ranges::none_of(skip, matches);
}

Verdict judge(const NodeState& node, const JudgeOptions& options) {
  Verdict verdict;
  const std::span<const Fault> list = fault_list();
  std::string_view why_empty;
  for (auto fault = list.begin(); fault != list.end(); ++fault) {
    if (!options.selects(fault->id)) continue;
    faults::Findings findings(*fault, node, options, verdict.findings);
    const char* obstacle = obstacle_to(*fault, options.trials);
    if (obstacle == nullptr) fault->judge(node, findings);
    if (why_empty.empty()) why_empty = obstacle != nullptr ? obstacle : fault->if_nothing;
    if (fault + 1 != list.end() && fault[1].id == fault->id) continue;
    const bool is_empty = verdict.findings.empty() || verdict.findings.back().id != fault->id;
    if (is_empty && options.keeps_passes)
      findings.add(faults::kNode, faults::skipped(std::string(why_empty)));
    why_empty = {};
  }
  apply_known_issues(node.snapshot, options, verdict.findings);
  verdict.result = result_of(verdict.findings);
  return verdict;
}

DeriveOptions with_windows(DeriveOptions options, const Thresholds& thresholds) {
  for (const Fault& fault : fault_list()) {
    for (const Threshold& threshold : fault.thresholds) {
      if (threshold.kind != Threshold::seconds) continue;
      const Duration window = from_seconds(thresholds.number(threshold));
      options.lookback = std::max(options.lookback, window);
      if (threshold.alarm == "resource_leak") options.growth_window = window;
    }
  }
  return options;
}

std::vector<Problem> problems_of(const NodeState& node, const Verdict& verdict) {
  std::vector<Problem> problems;
  for (const CheckStatus status : {CheckStatus::fail, CheckStatus::unknown, CheckStatus::warn}) {
    for (const Finding& finding : verdict.findings) {
      if (finding.is_problem && finding.status == status)
        problems.push_back({finding.subject, finding.message()});
    }
  }
  std::ranges::move(unread_values(node), std::back_inserter(problems));
  return problems;
}

}  // namespace verbena
