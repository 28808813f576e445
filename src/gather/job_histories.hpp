#pragma once

#include <string>
#include <vector>

#include "fleet/report.hpp"
#include "gather/gather.hpp"
#include "history/report.hpp"

namespace verbena::fleet {

// Joins nodes' histories into the report of one job, or of all that ran.
class JobHistories {
 public:
  explicit JobHistories(const GatherOptions& options) : options_(options), job_{.job = options.job} {}

  // False if the job was not on that node.
  bool add(const std::string& node, const history::Report& answer);
  // Some queue pair that failed has no address, and no event of its peer's tells where that is.
  bool lacks_peers();
  // Looks for those peers among the queue pairs that the job still has on a node. Any thread may call it.
  std::vector<ConnectedEnd> peers_in(const std::string& node, const Snapshot& snapshot) const;
  JobReport finish(const std::vector<ConnectedEnd>& connected);

 private:
  std::vector<std::string> wanted_jobs(const history::Jobs& jobs, const PodsByJob& pods) const;

  const GatherOptions& options_;
  JobReport job_;
  std::vector<AddressedEnd> addresses_;
  std::set<std::pair<std::uint32_t, std::uint32_t>> sought_;  // a peer's own number, and its remote one
};

}  // namespace verbena::fleet
