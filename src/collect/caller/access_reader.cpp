#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "collect/caller/readers.hpp"
#include "os/verbs.hpp"

namespace verbena::caller {
namespace {

const std::string kNodeFolder = "/dev/infiniband";

// Asks without opening. The answer covers the device cgroup too.
NodeAccess access_to_node(const std::string& name, const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return errno == ENOENT ? NodeAccess::missing : NodeAccess::denied;
  const std::string folder = name == "rdma_cm" ? "/sys/class/misc/" : "/sys/class/infiniband_verbs/";
  const std::string number = fmt::format("{}:{}", major(status.st_rdev), minor(status.st_rdev));
  if (!S_ISCHR(status.st_mode) || Root().read_text(folder + name + "/dev").value_or(number) != number) {
    return NodeAccess::stale;
  }
  return faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) == 0 ? NodeAccess::usable
                                                                         : NodeAccess::denied;
}

// A container's /dev is a tmpfs, or has a mount of the runtime's choosing over the folder.
bool kernel_fills_nodes(const CollectOptions& options) {
  bool devtmpfs = true;
  const std::string path = options.process ? options.root.locate(options.process->folder() + "/mounts")
                                           : own_root(options).locate("/proc/self/mounts");
  const std::string mounts = Root().read(path, 64 * kMiB).value_or("");
  for (const std::string_view line : split_lines(mounts)) {
    const auto words = split_words(line);
    if (words.size() > 2 && (words[1] == "/dev" || words[1] == kNodeFolder))
      devtmpfs = words[2] == "devtmpfs";
  }
  return devtmpfs;
}

bool is_verbs_node(const std::string& name) { return name.starts_with("uverbs"); }

}  // namespace

Result<DeviceNodes> read_device_nodes(const CollectOptions& options) {
  if (!Root().exists(locate_for_caller(options, "/dev"))) return fail(Cause::unsupported, "there is no /dev");
  DeviceNodes found{.filled_by_kernel = kernel_fills_nodes(options)};
  // From sysfs, since the folder of nodes need not be listable.
  std::vector<std::string> names = names_in(options.root, "/sys/class/infiniband_verbs");
  std::erase_if(names, [](const std::string& name) { return !is_verbs_node(name); });
  names.emplace_back("rdma_cm");
  for (const std::string& name : names) {
    const std::string path = locate_for_caller(options, kNodeFolder + "/" + name);
    found.nodes[name] = options.use_kernel    ? access_to_node(name, path)
                        : Root().exists(path) ? NodeAccess::usable
                                              : NodeAccess::missing;
  }
  return found;
}

Result<std::vector<std::string>> read_verbs_devices(const CollectOptions& options) {
  if (!options.use_kernel) return fail(Cause::unsupported, "files do not show providers");
  if (options.process && options.process->has_own_root())
    return fail(Cause::unsupported, "the process has libraries of its own");
  std::vector<std::string> names;
  // Listing would load ib_uverbs.
  if (std::ranges::none_of(names_in(Root(), "/sys/class/infiniband_verbs"), is_verbs_node)) return names;
  VERBENA_ASSIGN(const auto list, verbs::DeviceList::get());
  for (ibv_device* device : list.devices()) names.emplace_back(ibv_get_device_name(device));
  return names;
}

}  // namespace verbena::caller
