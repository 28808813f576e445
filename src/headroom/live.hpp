#pragma once

#include <vector>

#include "headroom/machine.hpp"
#include "model/placement.hpp"

namespace verbena {

// The machine that `placement` shows, with its workloads classed and its use measured. Machine::busy_cpus is
// absent if there was no second sample. A reading that the model needs and cannot trust is an error.
Result<Machine> live_machine(const Placement& placement, const HeadroomSettings& settings);

// The workloads among the cgroups and in kubelet's state. `measured` says that the use of every CPU is known,
// so that what no workload accounts for is still counted.
Result<std::vector<Workload>> live_workloads(const Placement& placement, const HeadroomSettings& settings,
                                             bool measured);

}  // namespace verbena
