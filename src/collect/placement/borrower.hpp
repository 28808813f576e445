#pragma once

#include <optional>

#include "collect/options.hpp"
#include "collect/resources/cgroup_namespace.hpp"
#include "model/placement.hpp"

namespace verbena {

// Reads the limits that would bind a borrower. A command stands in for one, so its own cgroup and memlock
// limit count. For a service, those count that a job would get from whatever starts jobs on this node.
class BorrowerReader {
 public:
  explicit BorrowerReader(CollectOptions options) : options_(std::move(options)) {}

  void read(Placement& placement);

 private:
  Result<std::string> read_own_cgroup();
  Reading<std::uint64_t> launchers_memlock();

  CollectOptions options_;
  std::optional<CgroupNamespace> namespace_;
  Reading<std::uint64_t> launchers_memlock_;
  MonoTime launchers_due_;
};

}  // namespace verbena
