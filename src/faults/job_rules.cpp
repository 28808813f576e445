#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "faults/rules.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kUsablePorts = "active ports that this caller may use";

// Devices that exist but that --device or --exclude kept out of the snapshot.
std::vector<std::string> unexamined_devices(const Scope& scope) {
  if (!scope.caller.network) return {};
  std::vector<std::string> names = scope.caller.network->device_names;
  std::erase_if(names, [&scope](const std::string& name) {
    const Device* device = scope.snapshot.find_device(name);
    return device != nullptr && !device->failure;
  });
  return names;
}

bool is_netdev_entry(const Scope& scope, const DeviceList& list, const DeviceList::Entry& entry) {
  return list.is_ucx() && scope.caller.network &&
         std::ranges::count(scope.caller.network->named_netdevs, entry.text) > 0;
}

bool entry_exists(const Scope& scope, const DeviceList& list, const DeviceList::Entry& entry) {
  const auto has_port = [&](const DeviceView& view) {
    return list.matches(entry, view.device.name) && (!entry.port || view.device.find_port(*entry.port));
  };
  const auto matches = [&](const std::string& name) { return list.matches(entry, name); };
  return is_netdev_entry(scope, list, entry) || std::ranges::any_of(scope.all_devices, has_port) ||
         std::ranges::any_of(unexamined_devices(scope), matches);
}

// mlx5_1 without "=" also takes mlx5_10.
std::optional<std::string> taken_by_accident(const Scope& scope, const DeviceList& list) {
  for (const DeviceList::Entry& entry : list.entries) {
    if (scope.snapshot.find_device(entry.name) == nullptr) continue;
    for (const PortView& view : scope.ports) {
      const std::string& name = view.device.name;
      const bool listed = std::ranges::count(list.entries, name, &DeviceList::Entry::name) > 0;
      if (!listed && list.matches(entry, name) && view.port.state.is(PortState::active)) {
        return fmt::format("{} also matches {}", entry.name, name);
      }
    }
  }
  return {};
}

Outcome judge_device_list(const Scope& scope, const DeviceList& list) {
  std::vector<std::string> usable;
  std::vector<std::string> selected;
  for (const PortView& view : scope.ports) {
    if (!view.port.state.is(PortState::active) || !view.owner.may_open()) continue;
    usable.push_back(fmt::format("{}:{}", view.device.name, view.port.number));
    if (list.selects(view.device.name, view.port.number)) selected.push_back(usable.back());
  }
  std::vector<std::string> absent;
  for (const DeviceList::Entry& entry : list.entries) {
    if (!list.excludes && !entry_exists(scope, list, entry)) absent.push_back(quoted_text(entry.text));
  }
  const std::string remedy =
      usable.empty() ? "No port is usable: see port.state and verbs.device_node."
                     : fmt::format("Set {} to some of {}, or unset it.", list.variable, join(usable, ","));
  const auto unexamined = [&](const std::string& name) {
    const auto matches = [&](const DeviceList::Entry& entry) { return list.matches(entry, name); };
    return std::ranges::any_of(list.entries, matches) != list.excludes;
  };
  const bool none = selected.empty() && std::ranges::none_of(unexamined_devices(scope), unexamined);
  if (!absent.empty()) {
    Outcome outcome = failed("no such device or port: " + join(absent, ", "), kUsablePorts, remedy);
    if (!none) outcome.status = CheckStatus::warn;
    return outcome;
  }
  if (none) return failed(quoted_text(list.value) + " selects no usable RDMA port", kUsablePorts, remedy);
  if (selected.empty()) return skipped("it selects only devices that were not read");
  if (const auto accident = taken_by_accident(scope, list)) {
    return warned(*accident, "only the devices that it lists",
                  "Put = before the first name, to match whole names.");
  }
  return passed("selects " + join(selected, ","), kUsablePorts);
}

}  // namespace

void job_devices(const Scope& scope, Report& report) {
  if (scope.caller.process.failed()) {
    return report.add(kNode, undecided(scope.caller.process.error(), kUsablePorts));
  }
  for (const DeviceList& list : scope.lists) report.add(list.variable, judge_device_list(scope, list));
  if (const JobSetting* off = scope.setting("NCCL_IB_DISABLE"); off && number_in(*off).value_or(0) != 0) {
    report.add(off->name, warned("NCCL will use TCP", "0, or unset", "Unset NCCL_IB_DISABLE."));
  }
  report.if_empty("neither NCCL_IB_HCA nor UCX_NET_DEVICES is set");
}

}  // namespace verbena::checks
