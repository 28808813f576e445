#include <fcntl.h>
#include <sys/stat.h>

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

// Another process chose the path, and merely opening a device can set it off.
Result<std::string> read_settings_file(const CollectOptions& options, const std::string& path) {
  if (!options.process) return own_root(options).read(path, kMiB);
  const std::string place = path.starts_with('/')
                                ? options.process->locate(path)
                                : options.root.locate(options.process->folder() + "/cwd/" + path);
  const Fd file(open(place.c_str(), O_PATH | O_CLOEXEC));
  if (struct stat status{}; fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail(Cause::unsupported, path + " is not a file");
  return Root().read("/proc/self/fd/" + std::to_string(file.get()), kMiB);
}

const char* callers_variable(const CollectOptions& options, const char* name) {
  if (!options.process) return std::getenv(name);
  const auto found = options.process->variables().find(name);
  return found == options.process->variables().end() ? nullptr : found->second.c_str();
}

// Lines of NAME=VALUE. As in NCCL, whatever is set first holds.
void add_nccl_file(const CollectOptions& options, const std::string& path,
                   std::vector<JobSetting>& settings) {
  const std::string text = as_caller(options, [&] { return read_settings_file(options, path); }).value_or("");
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
    if (const char* value = callers_variable(options, name)) settings.push_back({name, value});
  }
  if (options.use_kernel) {
    const char* chosen = callers_variable(options, "NCCL_CONF_FILE");
    const char* home = callers_variable(options, "HOME");
    if (chosen != nullptr && *chosen != '\0') {
      add_nccl_file(options, chosen, settings);
    } else if (home != nullptr) {
      add_nccl_file(options, std::string(home) + "/.nccl.conf", settings);
    }
  }
  add_nccl_file(options, "/etc/nccl.conf", settings);
  std::erase_if(settings, [](const JobSetting& setting) { return setting.value.empty(); });
  return settings;
}

}  // namespace verbena::caller
