#include "model/job.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "base/text.hpp"

namespace verbena {
namespace {

// Docker shows this many digits of a container's id.
constexpr std::size_t kShortContainerId = 12;

using PathParts = std::span<const std::string_view>;

bool made_of(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

// From Slurm 26.05 a job's folder is its SLUID: "s" and 13 digits of Crockford's base 32.
bool is_sluid(std::string_view part) {
  return part.size() == 14 && part[0] == 's' && made_of(part.substr(1), "0123456789ABCDEFGHJKMNPQRSTVWXYZ");
}

std::optional<std::string> slurm_job(PathParts parts) {
  bool in_slurm = false;
  for (const std::string_view part : parts) {
    if (in_slurm && part.starts_with("job_") && made_of(part.substr(4), "0123456789")) {
      return "slurm:" + std::string(part.substr(4));
    }
    if (in_slurm && is_sluid(part)) return "slurm:" + std::string(part);
    in_slurm = in_slurm || part.starts_with("slurm") || part.ends_with("slurmstepd.scope");
  }
  return std::nullopt;
}

// Seen from another cgroup namespace a path starts with "..", and "kubepods" may be hidden behind that.
std::optional<std::string> pod_job(PathParts parts) {
  bool in_kubelet = false;
  for (const std::string_view part : parts) {
    in_kubelet = in_kubelet || part == ".." || part.find("kubepods") != std::string_view::npos;
    const std::string_view name = without_suffix(part, ".slice");
    const std::size_t dashed = name.rfind("-pod");
    if (!in_kubelet || (!name.starts_with("pod") && dashed == std::string_view::npos)) continue;
    std::string uid(name.substr(name.starts_with("pod") ? 3 : dashed + 4));
    std::ranges::replace(uid, '_', '-');
    if (!uid.empty()) return "pod:" + uid;
  }
  return std::nullopt;
}

std::optional<std::string> container_job(PathParts parts) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string_view parent;
  for (const std::string_view part : parts) {
    const std::string_view name = without_suffix(part, ".scope");
    for (const std::string_view runtime : {"docker-", "cri-containerd-", "crio-", "libpod-", "nerdctl-"}) {
      if (name.starts_with(runtime) && made_of(name.substr(runtime.size()), kHex)) {
        return "container:" + std::string(name.substr(runtime.size()));
      }
    }
    if (made_of(part, kHex) && (parent == "docker" || part.size() == 64)) {
      return "container:" + std::string(part);
    }
    parent = part;
  }
  return std::nullopt;
}

// The innermost unit, since user@1000.service holds units of its own.
std::optional<std::string> unit_job(PathParts parts) {
  const auto unit = std::find_if(parts.rbegin(), parts.rend(), [](std::string_view part) {
    return part.ends_with(".service") || part.ends_with(".scope");
  });
  if (unit == parts.rend()) return std::nullopt;
  return "unit:" + std::string(*unit);
}

constexpr std::array kJobForms{slurm_job, pod_job, container_job, unit_job};

std::size_t job_form_rank(std::string_view path) {
  const auto parts = split(path, '/');
  const auto* form = std::ranges::find_if(kJobForms, [&](auto parse) { return parse(parts).has_value(); });
  return static_cast<std::size_t>(form - kJobForms.begin()) + (path == "/" ? 1 : 0);
}

bool is_meant(const std::string& wanted, const std::string& job) {
  const std::string id = job.substr(job.find(':') + 1);
  if (wanted == job || wanted == id || glob_match(wanted, job)) return true;
  if (job.starts_with("unit:")) return job == wanted + ".service" || id == wanted + ".service";
  return job.starts_with("container:") && wanted.size() >= kShortContainerId &&
         (job.starts_with(wanted) || id.starts_with(wanted));
}

std::string without_pod_prefix(const std::string& wanted) {
  return wanted.starts_with("pod:") ? wanted.substr(4) : wanted;
}

bool is_pod_meant(const std::string& wanted, const PodName& pod) {
  const std::string name = without_pod_prefix(wanted);
  if (name.find('/') == std::string::npos) return name == pod.name;
  return name == pod.text() || glob_match(name, pod.text());
}

// The second name in a full name; none if it has only one.
std::optional<std::string> sluid_name_in(const std::string& job) {
  const std::size_t slash = job.find('/');
  if (!job.starts_with("slurm:") || slash == std::string::npos) return std::nullopt;
  return "slurm:" + job.substr(slash + 1);
}

}  // namespace

std::optional<std::string> job_of_cgroup(std::string_view path, std::optional<std::uint32_t> slurm_job_id) {
  if (slurm_job_id && sluid_folder_of(path)) return "slurm:" + std::to_string(*slurm_job_id);
  const auto parts = split(path, '/');
  for (const auto parse : kJobForms) {
    if (auto job = parse(parts)) return job;
  }
  return std::nullopt;
}

std::optional<std::string> sluid_folder_of(std::string_view path) {
  const auto job = slurm_job(split(path, '/'));
  const std::string id = job ? job->substr(job->find(':') + 1) : "";
  if (!is_sluid(id)) return std::nullopt;
  return std::string(path.substr(0, path.find(id) + id.size()));
}

std::optional<std::string> full_job_name(std::string_view path, std::optional<std::uint32_t> slurm_job_id) {
  const auto folder = sluid_folder_of(path);
  if (!folder || !slurm_job_id) return job_of_cgroup(path);
  return "slurm:" + std::to_string(*slurm_job_id) + "/" + folder->substr(folder->rfind('/') + 1);
}

std::string with_pod_name(const std::string& job, const std::optional<PodName>& pod) {
  return pod && job.starts_with("pod:") ? job + "/" + pod->text() : job;
}

std::optional<PodName> pod_name_in(const std::string& full_name) {
  std::string_view rest = full_name;
  if (!take_until(rest, '/').starts_with("pod:") || rest.empty()) return std::nullopt;
  const std::string_view name_space = take_until(rest, '/');
  return PodName{std::string(name_space), std::string(rest)};
}

std::optional<PodName> find_pod(const PodsByJob& pods, const std::string& job) {
  const auto found = pods.find(job);
  return found == pods.end() ? std::nullopt : std::optional(found->second);
}

std::string shown_job_name(const std::string& full_name, const std::optional<std::string>& wanted) {
  if (full_name.starts_with("pod:")) return full_name.substr(0, full_name.find('/'));
  const auto by_sluid = sluid_name_in(full_name);
  if (!by_sluid) return full_name;
  const std::string by_number = full_name.substr(0, full_name.find('/'));
  return wanted && !is_meant(*wanted, by_number) && is_meant(*wanted, *by_sluid) ? *by_sluid : by_number;
}

bool job_matches(const std::string& wanted, const std::string& job) {
  const auto pod = pod_name_in(job);
  return is_meant(wanted, shown_job_name(job, wanted)) || (pod && is_pod_meant(wanted, *pod));
}

Result<> check_job_is_unambiguous(const std::string& wanted, const std::vector<std::string>& full_names) {
  std::set<std::string> meant;
  bool by_name_alone = false;
  for (const std::string& job : full_names) {
    if (!job_matches(wanted, job)) continue;
    const auto pod = pod_name_in(job);
    by_name_alone = by_name_alone || (pod && without_pod_prefix(wanted) == pod->name);
    meant.insert(printable(job_label(shown_job_name(job, wanted), pod)));
  }
  if (!by_name_alone || meant.size() == 1) return {};
  return invalid("--job " + printable(wanted) + " may mean " + join({meant.begin(), meant.end()}, " or ") +
                 "; give one of those");
}

std::string most_telling_cgroup(const std::vector<std::string>& paths) {
  return paths.empty() ? "/" : *std::ranges::min_element(paths, {}, job_form_rank);
}

CgroupMembership parse_cgroup_membership(std::string_view text) {
  CgroupMembership membership{.rdma_path = "/"};
  std::vector<std::string> paths;
  for (const std::string_view line : split_lines(text)) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    // The path may hold colons itself. The kernel marks a cgroup that was removed under an exiting process.
    const std::string path(
        without_suffix(line.substr(fields[0].size() + fields[1].size() + 2), " (deleted)"));
    const auto controllers = split(fields[1], ',');
    const bool has_rdma = std::ranges::find(controllers, "rdma") != controllers.end();
    if (has_rdma || (fields[1].empty() && !membership.rdma_is_v1)) membership.rdma_path = path;
    membership.rdma_is_v1 = membership.rdma_is_v1 || has_rdma;
    paths.insert(fields[1].empty() ? paths.begin() : paths.end(), path);
  }
  membership.job_path = most_telling_cgroup(paths);
  return membership;
}

}  // namespace verbena
