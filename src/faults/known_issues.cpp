#include "faults/known_issues.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "faults/fault.hpp"

namespace verbena {
namespace {

bool pattern_allows(const std::string& pattern, const Reading<std::string>& text) {
  if (pattern.empty()) return true;
  return text && (pattern == to_lower(*text) || glob_match(pattern, to_lower(*text)));
}

bool device_fits(const KnownIssue& issue, const Device& device) {
  return (pattern_allows(issue.driver, device.driver) ||
          pattern_allows(issue.driver, driver_family(device))) &&
         pattern_allows(issue.firmware, device.firmware);
}

bool issue_matches(const KnownIssue& issue, const Finding& finding, const Snapshot& snapshot) {
  if (!check_matches(issue.check, finding.id) || !pattern_allows(issue.kernel, snapshot.host.kernel))
    return false;
  const bool by_device = !finding.device.empty() && pattern_allows(issue.subject, finding.device);
  if (!by_device && !pattern_allows(issue.subject, finding.subject)) return false;
  if (issue.driver.empty() && issue.firmware.empty()) return true;
  // A finding about the whole node goes by any of its devices.
  return std::ranges::any_of(snapshot.devices, [&](const Device& device) {
    return (finding.device.empty() || finding.device == device.name) && device_fits(issue, device);
  });
}

Finding entry_warning(const KnownIssue& issue, std::string_view observed, std::string remedy) {
  return {faults::advised(fmt::format("{}: {} {} ({})", observed, issue.check,
                                      issue.subject.empty() ? "*" : issue.subject, issue.reason),
                          "an entry that is current and in use", std::move(remedy)),
          kKnownIssuesId,
          {},
          fmt::format("line {}", issue.line)};
}

}  // namespace

void apply_known_issues(const Snapshot& snapshot, const JudgeOptions& options,
                        std::vector<Finding>& findings) {
  std::vector<Finding> warnings;
  for (const KnownIssue& issue : options.known_issues) {
    if (snapshot.time >= issue.expires) {
      warnings.push_back(entry_warning(issue, "expired at " + format_time(issue.expires),
                                       "Fix the fault, or renew the entry."));
      continue;
    }
    bool used = false;
    for (Finding& finding : findings) {
      using enum CheckStatus;
      const bool amiss = finding.status == fail || finding.status == warn || finding.status == known;
      if (!amiss || !issue_matches(issue, finding, snapshot)) continue;
      used = true;
      if (finding.status != known) finding.known_issue = issue.reason;
      finding.status = known;
    }
    const auto ran = [&](const Fault& fault) {
      return check_matches(issue.check, fault.id) && options.selects(fault.id);
    };
    if (!used && std::ranges::any_of(fault_list(), ran)) {
      warnings.push_back(entry_warning(issue, "unused", "Remove the entry, unless other nodes need it."));
    }
  }
  findings.insert(findings.end(), warnings.begin(), warnings.end());
}

}  // namespace verbena
