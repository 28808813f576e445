#include "run/causes/causes.hpp"

#include <algorithm>
#include <tuple>

#include "model/resource_set.hpp"

namespace verbena::run {

bool calls_for_inquiry(const Observation& seen) {
  return seen.failed() || !seen.log.events.empty() || (seen.sightings.tcp && !seen.sightings.used_rdma) ||
         (seen.failed_calls && !std::ranges::all_of(*seen.failed_calls, &FailedCall::overcome));
}

std::optional<CallerProcess> tightest_limits(const Sightings& sightings) {
  const auto slack = [](const auto& entry) {
    const CallerProcess& limits = entry.second.limits;
    const bool is_bound = limits.memlock_bytes && limits.exempt_from_memlock.is(false);
    return std::tuple(!entry.second.opened_device, is_bound ? *limits.memlock_bytes : kUnlimited,
                      !limits.cgroup_caps || limits.cgroup_caps->empty());
  };
  if (sightings.processes.empty()) return std::nullopt;
  return std::ranges::min_element(sightings.processes, {}, slack)->second.limits;
}

std::vector<explain::Candidate> causes_seen(const Observation& seen, const Scene& scene) {
  std::vector<explain::Candidate> found = causes_in_kernel(seen, scene);
  if (std::ranges::count(found, explain::Cause::routing, &explain::Candidate::cause) == 0)
    std::ranges::move(missing_routes(seen, scene), std::back_inserter(found));
  if (auto tcp = fall_back_to_tcp(seen, scene, found)) found.insert(found.begin(), std::move(*tcp));
  return found;
}

}  // namespace verbena::run
