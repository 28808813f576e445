#include "collect/resources/slurm_job_ids.hpp"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "base/text.hpp"
#include "collect/resources/processes.hpp"
#include "model/job.hpp"

namespace verbena {
namespace {

// A job may have a thousand processes, and each would ask again for a number that cannot be read.
constexpr Duration kFailedLookupPause = std::chrono::seconds(1);

std::optional<std::uint32_t> parse_job_id(std::string_view text) {
  const auto id = parse_uint(text);
  return id > 0U && std::in_range<std::uint32_t>(*id) ? std::optional<std::uint32_t>(*id) : std::nullopt;
}

// "slurmstepd: [4242.0]", "slurmstepd: [4242.batch]"
std::optional<std::uint32_t> job_id_in_title(std::string_view title) {
  constexpr std::string_view kStart = "slurmstepd: [";
  if (!title.starts_with(kStart)) return std::nullopt;
  title.remove_prefix(kStart.size());
  return parse_job_id(title.substr(0, title.find_first_of(".]")));
}

// A task that has asked for an allocation of its own has that one's variables.
std::optional<std::uint32_t> job_id_in_environment(std::string_view environment, std::string_view sluid) {
  std::optional<std::uint32_t> id;
  for (const std::string_view entry : split(environment, '\0')) {
    const std::string_view value = entry.substr(entry.find('=') + 1);
    if (entry.starts_with("SLURM_JOB_SLUID=") && value != sluid) return std::nullopt;
    if (entry.starts_with("SLURM_JOB_ID=")) id = parse_job_id(value);
  }
  return id;
}

// A job's folder holds step_N/slurm for slurmstepd, and step_N/user/task_M for the tasks.
class JobFolder {
 public:
  JobFolder(Root cgroups, Root processes, std::string path)
      : cgroups_(std::move(cgroups)), processes_(std::move(processes)), path_(std::move(path)) {}

  // The title comes first: anyone may read it, and the job's user cannot change it.
  std::optional<std::uint32_t> read_id() const {
    const std::vector<std::string> steps = subfolders(path_, "step_");
    for (const std::string& step : steps) {
      if (const auto id = ask(step + "/slurm", "cmdline", job_id_in_title)) return id;
    }
    const std::string sluid = path_.substr(path_.rfind('/') + 1);
    const auto parse = [&sluid](std::string_view text) { return job_id_in_environment(text, sluid); };
    for (const std::string& step : steps) {
      for (const std::string& task : subfolders(step + "/user", "task_")) {
        if (const auto id = ask(task, "environ", parse)) return id;
      }
    }
    return std::nullopt;
  }

 private:
  std::vector<std::string> subfolders(const std::string& folder, std::string_view prefix) const {
    std::vector<std::string> paths;
    for (const std::string& name : cgroups_.list(folder).value_or(std::vector<std::string>())) {
      if (name.starts_with(prefix)) paths.push_back(folder + "/" + name);
    }
    return paths;
  }

  // The first answer from that file of the cgroup's processes.
  template <class Parse>
  std::optional<std::uint32_t> ask(const std::string& cgroup, const char* file, const Parse& parse) const {
    const std::string members = cgroups_.read(cgroup + "/cgroup.procs").value_or("");
    for (const std::string_view word : split_words(members)) {
      const auto pid = parse_uint(word);
      if (!pid) continue;
      if (const auto id = parse(processes_.read(fmt::format("/proc/{}/{}", *pid, file)).value_or("")))
        return id;
    }
    return std::nullopt;
  }

  Root cgroups_;
  Root processes_;
  std::string path_;
};

}  // namespace

std::optional<std::uint32_t> SlurmJobIds::find(std::string_view cgroup) {
  const auto path = sluid_folder_of(cgroup);
  if (!path || path->starts_with("/..")) return std::nullopt;
  const std::string folder = "/sys/fs/cgroup" + *path;
  std::unique_lock lock(mutex_);
  if (const auto known = by_folder_.find(folder); known != by_folder_.end()) {
    if (known->second.id || mono_now() - known->second.time < kFailedLookupPause) return known->second.id;
  }
  // A stuck process blocks those who read its memory, and must not block other lanes too.
  lock.unlock();
  const auto id = JobFolder(root_, use_kernel_ ? root_with_own_pids(root_) : root_, folder).read_id();
  lock.lock();
  std::erase_if(by_folder_, [this](const auto& entry) { return !root_.exists(entry.first); });
  Lookup& lookup = by_folder_[folder];
  if (!lookup.id) lookup = {id, mono_now()};
  return lookup.id;
}

}  // namespace verbena
