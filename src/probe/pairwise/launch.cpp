#include "probe/pairwise/launch.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "base/text.hpp"

namespace verbena::fleet {
namespace {

struct LauncherVariables {
  const char* rank;
  const char* tasks;
  std::array<const char*, 2> id;
  const char* node_name;
};

// mpirun comes first: inside an allocation its tasks inherit Slurm's variables, which describe its daemons.
// SLURM_NTASKS would not do, since a batch script has it too.
constexpr std::array<LauncherVariables, 3> kLaunchers{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}, nullptr},
    {"PMI_RANK", "PMI_SIZE", {"PMI_JOBID", "SLURM_JOB_ID"}, nullptr},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}, "SLURMD_NODENAME"},
}};

std::string variable(const char* name) {
  const char* value = name == nullptr ? nullptr : std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::optional<Launch> detect_launch() {
  for (const LauncherVariables& names : kLaunchers) {
    const auto rank = parse_uint(variable(names.rank));
    const auto tasks = parse_uint(variable(names.tasks));
    if (!rank || !tasks || *rank >= *tasks || *tasks > UINT32_MAX) continue;
    std::string id = variable(names.id[0]).substr(0, 100) + "-" + variable(names.id[1]).substr(0, 100);
    std::ranges::replace_if(id, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
    return Launch{static_cast<std::uint32_t>(*rank), static_cast<std::uint32_t>(*tasks), id,
                  variable(names.node_name)};
  }
  return std::nullopt;
}

}  // namespace verbena::fleet
