#include "vmcore/dump_snapshot.hpp"

#include <algorithm>
#include <set>

#include "vmcore/debug_search.hpp"
#include "vmcore/dump_file.hpp"
#include "vmcore/rds_walk.hpp"
#include "vmcore/restrack.hpp"
#include "vmcore/sysfs_tree.hpp"

namespace verbena::vmcore {
namespace {

constexpr std::size_t kMostDevices = 4096;
constexpr const char* kIbCoreLandmark = "rdma_nets_rwsem";

// Bytes as hex digits, with `separator` after each group of bytes but the last.
std::string grouped_hex(std::string_view bytes, std::initializer_list<std::size_t> groups, char separator) {
  std::string text;
  for (const std::size_t group : groups) {
    if (!text.empty()) text += separator;
    text += hex_digits(bytes.substr(0, group));
    bytes.remove_prefix(std::min(group, bytes.size()));
  }
  return text;
}

// The kernel makes it up when it is first asked for.
Result<std::string> read_boot_id(Kernel& kernel) {
  VERBENA_ASSIGN(const Address address, kernel.symbol("sysctl_bootid"));
  VERBENA_ASSIGN(const std::string bytes, kernel.scope().memory().bytes(address, 16));
  if (bytes == std::string(16, '\0')) return fail(Cause::unsupported, "this boot never had an id");
  return grouped_hex(bytes, {4, 2, 2, 2, 6}, '-');
}

Host read_dumped_host(Kernel& kernel) {
  const Object names = kernel.scope().at("uts_namespace", kernel.symbol("init_uts_ns"))["name"];
  return {.hostname = names["nodename"].text(),
          .kernel = names["release"].text(),
          .architecture = names["machine"].text(),
          .boot_id = read_boot_id(kernel)};
}

Result<DeviceLimits> read_dumped_limits(const Object& attributes) {
  DeviceLimits limits;
  VERBENA_ASSIGN(limits.max_pd, attributes["max_pd"].number());
  VERBENA_ASSIGN(limits.max_cq, attributes["max_cq"].number());
  VERBENA_ASSIGN(limits.max_qp, attributes["max_qp"].number());
  VERBENA_ASSIGN(limits.max_mr, attributes["max_mr"].number());
  VERBENA_ASSIGN(limits.max_srq, attributes["max_srq"].number());
  VERBENA_ASSIGN(limits.max_mr_size, attributes["max_mr_size"].number());
  return limits;
}

// Modules that are built on ib_core's private headers describe its types too, which helps when its own BTF is
// on a page that the dump lacks.
Result<Object> ib_core_scope(Kernel& kernel) {
  auto own = kernel.scope("ib_core");
  if (own || own.error().cause == Cause::invalid_input || own.error().cause == Cause::unsupported) return own;
  for (const char* module : {"rdma_cm", "ib_uverbs", "ib_cm"}) {
    auto other = kernel.scope(module);
    if (other && other->types().find_struct("rdma_restrack_root")) return other;
  }
  return own;
}

class NodeWalk {
 public:
  NodeWalk(Kernel& kernel, const DeviceFilter& filter, Snapshot& snapshot, ResourceSet& resources)
      : kernel_(kernel), filter_(filter), snapshot_(snapshot), resources_(resources) {}

  Result<> walk(const Object& scope) {
    if (kernel_.sysfs()) return walk_sysfs(scope);
    const Object devices = scope.at("xarray", kernel_.symbol("devices", "ib_core", kIbCoreLandmark));
    std::size_t seen = 0;
    keep(walk_xarray(devices, [&](const XarrayEntry& entry) {
      keep(add_device(devices.at("ib_device", entry.pointer), entry.index));
      return ++seen < kMostDevices;
    }));
    if (seen == kMostDevices) return fail(Cause::failed, "the dump has too many");
    return {};
  }

  // Each network namespace has a link of its own to a device.
  Result<> walk_sysfs(const Object& scope) {
    VERBENA_ASSIGN(const auto links, list_sysfs(*kernel_.sysfs(), "class/infiniband"));
    std::set<Address> seen;
    for (const auto& [name, link] : links) {
      const Object object = scope.at("kobject", link["symlink"]["target_kn"].target()["priv"].number());
      const Object device =
          object.container("device", "kobj").container("ib_core_device", "dev")["owner"].target();
      if (device.address() && !seen.insert(*device.address()).second) continue;
      if (seen.size() > kMostDevices) return fail(Cause::failed, "the dump has too many");
      keep(device["index"].number().and_then([&](std::uint64_t index) { return add_device(device, index); }));
    }
    return {};
  }

  void keep(const Result<>& result) {
    if (result || resources_.incomplete) return;
    resources_.incomplete = result.error().within("the list of devices is incomplete");
  }

 private:
  Result<> add_device(const Object& found, std::uint64_t index) {
    VERBENA_ASSIGN(const std::string name, found["name"].text());
    VERBENA_ASSIGN(const std::uint64_t references, found["refcount"].number());
    if (name.empty() || found["index"].number() != index || snapshot_.find_device(name) != nullptr) {
      return damaged("the device", found.address().value_or(0));
    }
    // Without references it is not registered yet, or no longer.
    if (references == 0 || !filter_.allows(name)) return {};
    Device device{.name = name, .key = "name:" + name, .limits = read_dumped_limits(found["attrs"])};
    device.node_guid = found["node_guid"].bytes().map(
        [](const std::string& raw) { return grouped_hex(raw, {2, 2, 2, 2}, ':'); });
    resources_.devices.push_back(read_device_resources(kernel_, found, name, budget_));
    snapshot_.devices.push_back(std::move(device));
    return {};
  }

  Kernel& kernel_;
  const DeviceFilter& filter_;
  Snapshot& snapshot_;
  ResourceSet& resources_;
  WalkBudget budget_;
};

Result<Snapshot> read_dump(const std::string& path, const SavedFiles& saved, const DeviceFilter& filter) {
  VERBENA_TRY(check_debug_paths(saved.debug_data));
  VERBENA_ASSIGN(const Dump dump, open_dump(path));
  VERBENA_ASSIGN(const auto kernel, Kernel::open(dump.read_block, dump.info, saved));
  VERBENA_ASSIGN(Snapshot snapshot, snapshot_of_kernel(*kernel, filter));
  snapshot.time = dump.time;
  return snapshot;
}

}  // namespace

Result<Snapshot> snapshot_of_kernel(Kernel& kernel, const DeviceFilter& filter) {
  Snapshot snapshot{.origin = Origin::dump, .host = read_dumped_host(kernel)};
  const auto resources = std::make_shared<ResourceSet>();
  NodeWalk node(kernel, filter, snapshot, *resources);
  const auto loaded = kernel.has("ib_core", kIbCoreLandmark);
  if (!loaded) node.keep(fail(loaded.error()));
  if (loaded == true || kernel.sysfs()) {
    const auto scope = ib_core_scope(kernel);
    // Pages that a filter has dropped make the answer incomplete, where a kernel without BTF has none.
    if (!scope && scope.error().cause != Cause::gone) return fail(scope.error());
    node.keep(scope.and_then([&](const Object& types) { return node.walk(types); }));
  }
  std::ranges::sort(snapshot.devices, natural_less, &Device::name);
  if (resources->incomplete)
    snapshot.discovery_problems.push_back({"resources", resources->incomplete->message});
  snapshot.resources = resources;
  VERBENA_ASSIGN(RdsState rds, read_rds(kernel));
  snapshot.rds = std::make_shared<const RdsState>(std::move(rds));
  return snapshot;
}

Result<Snapshot> snapshot_of_dump(const std::string& path, const SavedFiles& saved,
                                  const DeviceFilter& filter) {
  auto snapshot = read_dump(path, saved, filter);
  if (!snapshot) return invalid(snapshot.error().within(path).message);
  return snapshot;
}

}  // namespace verbena::vmcore
