#include "fleet/report.hpp"

#include <algorithm>

namespace verbena::fleet {

PodsByJob JobReport::pods() const {
  PodsByJob found;
  for (const std::string& name : full_names) {
    if (auto pod = pod_name_in(name)) found.emplace(shown_job_name(name, {}), std::move(*pod));
  }
  return found;
}

bool JobReport::is_ranked() const {
  return std::ranges::any_of(rails, [](const JobRail& rail) {
    return std::ranges::any_of(rail.standings, [](const SignalRank& one) { return one.rank.has_value(); });
  });
}

void Report::add_gap(Problem problem) {
  problems.push_back(std::move(problem));
  has_gaps = true;
}

void Report::add_links(std::string source, LinkTest test) {
  unreachable.insert(unreachable.end(), test.unreachable.begin(), test.unreachable.end());
  LinkVerdict verdict = blame_links(test, threshold);
  links.push_back({std::move(source), std::move(test), std::move(verdict)});
}

bool Report::has_findings() const {
  return !unreachable.empty() || has_gaps || !cabling.miscabled.empty() || !cabling.shared_switches.empty() ||
         (comparison && !(comparison->outliers.empty() && comparison->common.empty())) ||
         (job && (!job->is_ranked() || !job->blame.culprits.empty() ||
                  std::ranges::any_of(job->rails, &JobRail::is_suspect))) ||
         std::ranges::any_of(links, [](const LinkReport& one) {
           return one.test.results.empty() || !one.verdict.suspects.empty();
         });
}

}  // namespace verbena::fleet
