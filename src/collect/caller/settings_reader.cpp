#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"
#include "collect/caller/readers.hpp"

namespace verbena::caller {
namespace {

// Only these are kept, since a snapshot gets passed around and an environment holds secrets.
constexpr auto kJobVariables = std::to_array<const char*>(
    {"NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_TC", "NCCL_IB_SL", "NCCL_IB_PKEY", "NCCL_IB_DISABLE",
     "NCCL_NET", "NCCL_IB_ADDR_FAMILY", "NVSHMEM_HCA_LIST", "UCX_TLS", "NVSHMEM_IB_GID_INDEX",
     "NVSHMEM_IB_TRAFFIC_CLASS", "NVSHMEM_IB_SL", "UCX_NET_DEVICES", "UCX_IB_GID_INDEX",
     "UCX_IB_TRAFFIC_CLASS", "UCX_IB_SL"});

// Lines of NAME=VALUE. As in NCCL, whatever is set first holds.
void add_nccl_file(const Root& root, const std::string& path, std::vector<JobSetting>& settings) {
  const std::string text = root.read(path, kMiB).value_or("");
  for (const std::string_view line : split_lines(text)) {
    const std::size_t equals = line.find('=');
    const std::string name(line.substr(0, equals));
    if (equals == std::string_view::npos || !name.starts_with("NCCL_")) continue;
    if (std::ranges::count(kJobVariables, name) > 0 &&
        std::ranges::count(settings, name, &JobSetting::name) == 0) {
      settings.push_back({name, std::string(line.substr(equals + 1)), path});
    }
  }
}

}  // namespace

std::vector<JobSetting> read_job_settings(const CollectOptions& options) {
  std::vector<JobSetting> settings;
  for (const char* name : kJobVariables) {
    if (const char* value = std::getenv(name)) settings.push_back({name, value});
  }
  if (options.use_kernel) {
    const char* chosen = std::getenv("NCCL_CONF_FILE");
    const char* home = std::getenv("HOME");
    if (chosen != nullptr && *chosen != '\0') {
      add_nccl_file(Root(), chosen, settings);
    } else if (home != nullptr) {
      add_nccl_file(Root(), std::string(home) + "/.nccl.conf", settings);
    }
  }
  add_nccl_file(own_root(options), "/etc/nccl.conf", settings);
  std::erase_if(settings, [](const JobSetting& setting) { return setting.value.empty(); });
  return settings;
}

}  // namespace verbena::caller
