#pragma once

#include <cstdint>
#include <vector>

#include "headroom/cpu.hpp"
#include "headroom/rdma.hpp"

namespace verbena {

// What the CPU figures rest on.
enum class UsageSource : std::uint8_t {
  measured,
  requests,  // there was no second sample, so use outside the workloads is unknown too
  file,
};
std::string_view to_string(UsageSource source);

struct HeadroomReport {
  Reading<CpuHeadroom> cpu;
  UsageSource source = UsageSource::requests;
  std::optional<Error> hidden_cgroups;  // why workloads may be missing from the CPU figures
  std::vector<RdmaHeadroom> rdma;
  bool rdma_complete = true;  // no device can be missing
  Reading<double> gbps;       // of all devices together: see combined_gbps
  double rdma_target = 0;
  Reading<std::string> cgroup;  // whose rdma limits were applied
  std::vector<Problem> problems;
};

HeadroomReport headroom_report(const NodeState& node, const HeadroomSettings& settings);

// The CPUs are those of `machine`, from a placement file, and the devices those of `node`, which may be
// empty. Fails if the machine's figures are impossible.
Result<HeadroomReport> what_if_report(Machine machine, const NodeState& node,
                                      const HeadroomSettings& settings);

}  // namespace verbena
