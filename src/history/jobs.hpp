#pragma once

#include <memory>

#include "history/recorder.hpp"

namespace verbena::history {

// The jobs on each device, worked out again only when the resources have been read again.
class JobFinder {
 public:
  const JobsByDevice& of(const Snapshot& snapshot);

 private:
  std::shared_ptr<const ResourceSet> resources_;
  JobsByDevice jobs_;
  bool cgroups_tell_ = false;
};

}  // namespace verbena::history
