#include "collect/resources/cgroup_limits.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "base/text.hpp"

namespace verbena {
namespace {

// One value of a line such as "mlx5_0 hca_handle=2 hca_object=max".
Reading<std::uint64_t> cgroup_value(std::string_view line, std::string_view name, const std::string& path) {
  for (const std::string_view word : split_words(line)) {
    if (!word.starts_with(name)) continue;
    const std::string_view value = word.substr(name.size());
    if (value == "max") return kUnlimited;
    return uint_from_file(value, path);
  }
  return fail(Cause::malformed, fmt::format("{}: no {} in {}", path, name, quoted_text(line)));
}

// The kernel lists every device, with zeros for one that the cgroup has never used.
Reading<std::uint64_t> cgroup_use(const Result<std::string>& current, std::string_view device,
                                  std::string_view name, const std::string& path) {
  if (!current) return current.error();
  for (const std::string_view line : split_lines(*current)) {
    const auto words = split_words(line);
    if (!words.empty() && words.front() == device) return cgroup_value(line, name, path);
  }
  return fail(Cause::gone, fmt::format("{}: no line for {}", path, device));
}

}  // namespace

Result<std::vector<CgroupLimit>> read_cgroup_rdma(const Root& root, const std::string& folder,
                                                  const std::string& cgroup) {
  std::vector<CgroupLimit> limits;
  const std::string max_path = folder + "/rdma.max";
  const std::string current_path = folder + "/rdma.current";
  const auto max = root.read(max_path);
  if (!max && max.error().errno_value == ENOENT) return limits;
  VERBENA_TRY(max);
  const auto current = root.read(current_path);
  for (const std::string_view line : split_lines(*max)) {
    const auto words = split_words(line);
    if (words.empty()) continue;
    limits.push_back({.cgroup = cgroup,
                      .device = std::string(words.front()),
                      .max_handles = cgroup_value(line, "hca_handle=", max_path),
                      .max_objects = cgroup_value(line, "hca_object=", max_path),
                      .handles = cgroup_use(current, words.front(), "hca_handle=", current_path),
                      .objects = cgroup_use(current, words.front(), "hca_object=", current_path)});
  }
  return limits;
}

Result<std::vector<CgroupLimit>> read_cgroup_limits(const Root& root, const CgroupMembership& membership) {
  std::string path = membership.rdma_path;
  if (!path.starts_with('/') || (path + "/").find("/../") != std::string::npos) {
    return fail(Cause::denied, fmt::format("cgroup {} is outside this cgroup namespace", quoted_text(path)));
  }
  if (path.ends_with('/')) path.pop_back();
  const std::string mount = membership.rdma_is_v1 ? "/sys/fs/cgroup/rdma" : "/sys/fs/cgroup";
  std::vector<CgroupLimit> limits;
  // The host's root cgroup has no such files, but the root of a container's view has.
  while (true) {
    VERBENA_ASSIGN(const auto own, read_cgroup_rdma(root, mount + path, path.empty() ? "/" : path));
    limits.insert(limits.end(), own.begin(), own.end());
    if (path.empty()) return limits;
    path.resize(path.rfind('/'));
  }
}

Result<std::vector<std::string>> devices_open_in_cgroup(const Root& root, const std::string& folder) {
  const std::string path = folder + "/rdma.current";
  VERBENA_ASSIGN(const std::string current, root.read(path));
  std::vector<std::string> devices;
  for (const std::string_view line : split_lines(current)) {
    const auto handles = cgroup_value(line, "hca_handle=", path);
    if (handles && *handles > 0) devices.emplace_back(split_words(line).front());
  }
  return devices;
}

}  // namespace verbena
