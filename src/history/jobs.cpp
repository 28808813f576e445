#include "history/jobs.hpp"

#include "model/resource_set.hpp"

namespace verbena::history {

const JobsByDevice& JobFinder::of(const Snapshot& snapshot) {
  if (snapshot.resources == resources_) return jobs_;
  resources_ = snapshot.resources;
  jobs_.clear();
  if (!resources_) return jobs_;
  // Where there are only cgroups to go by, their silence means "no job" once they have ever named one.
  for (const DeviceResources& device : resources_->devices) cgroups_tell_ |= !device.user_cgroups.empty();
  for (const Device& device : snapshot.devices) {
    const DeviceResources* held = resources_->find_device(device.name);
    if ((held != nullptr && held->holdings) || (cgroups_tell_ && device.in_kernel)) {
      jobs_[device.name] = held != nullptr ? held->jobs() : std::vector<std::string>();
    }
  }
  return jobs_;
}

}  // namespace verbena::history
