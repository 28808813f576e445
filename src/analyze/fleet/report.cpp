#include "analyze/fleet/report.hpp"

#include <algorithm>

namespace verbena::fleet {

void Report::add_links(std::string source, LinkTest test) {
  unreachable.insert(unreachable.end(), test.unreachable.begin(), test.unreachable.end());
  LinkVerdict verdict = blame_links(test, threshold);
  links.push_back({std::move(source), std::move(test), std::move(verdict)});
}

bool Report::has_findings() const {
  return !unreachable.empty() ||
         (comparison && !(comparison->outliers.empty() && comparison->common.empty())) ||
         (job && std::ranges::any_of(job->rails, &JobRail::is_suspect)) ||
         std::ranges::any_of(links, [](const LinkReport& test) { return !test.verdict.suspects.empty(); });
}

}  // namespace verbena::fleet
