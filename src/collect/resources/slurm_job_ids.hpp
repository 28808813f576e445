#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "collect/options.hpp"

namespace verbena {

// The numbers of the Slurm jobs whose cgroups are named by a SLUID. Each is remembered while its cgroup
// lasts, so that a job keeps its name when its slurmstepd has gone. Any thread may call it.
class SlurmJobIds {
 public:
  explicit SlurmJobIds(const CollectOptions& options)
      : root_(options.root), use_kernel_(options.use_kernel) {}

  // None if `cgroup` is in no such job, or no process tells.
  std::optional<std::uint32_t> find(std::string_view cgroup);

 private:
  struct Lookup {
    std::optional<std::uint32_t> id;
    MonoTime time;
  };

  Root root_;
  bool use_kernel_;
  std::mutex mutex_;
  std::map<std::string, Lookup> by_folder_;
};

}  // namespace verbena
