#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace verbena::fleet {

// This process's place among those that srun or mpirun started.
struct Launch {
  std::uint32_t rank = 0;
  std::uint32_t tasks = 1;
  std::string id;         // the same in every task, and fit for a file name
  std::string node_name;  // Slurm's; empty where the launcher has none
};

// From the environment of Open MPI, of a PMI launcher (MPICH, Intel MPI), or of a Slurm step.
std::optional<Launch> detect_launch();

}  // namespace verbena::fleet
