#include "faults/scope.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace verbena::checks {
namespace {

const Caller& caller_of(const Snapshot& snapshot) {
  static const Caller unread;
  return snapshot.caller ? *snapshot.caller : unread;
}

Reading<NodeAccess> node_access(const Caller& caller, const Device& device) {
  if (!caller.device_nodes) return caller.device_nodes.error();
  if (!device.verbs_node) return device.verbs_node.error();
  return caller.device_nodes->access(*device.verbs_node);
}

}  // namespace

Scope::Scope(const Snapshot& of_snapshot, const CheckSettings& with_settings)
    : snapshot(of_snapshot), settings(with_settings), caller(caller_of(of_snapshot)) {
  if (caller.process) lists = device_lists(*caller.process);
  for (const Device& device : snapshot.devices) {
    const auto* expected = settings.inventory ? settings.inventory->find_adapter(device.name) : nullptr;
    (device.in_kernel ? all_devices : npus).push_back({device, expected, node_access(caller, device)});
  }
  find_withheld();
  for (const DeviceView& view : all_devices) {
    if (view.withheld && view.expected == nullptr) continue;
    devices.push_back(&view);
    add_ports(view, ports);
  }
  for (const DeviceView& view : npus) add_ports(view, npu_ports);
  for (const PortView& view : ports) {
    if (wants(view) && view.port.state.is(PortState::active)) in_use.push_back(&view);
  }
}

bool Scope::wants(const PortView& view) const {
  return settings.inventory == nullptr || view.expected != nullptr || !view.named_by.empty();
}

std::vector<const PortView*> Scope::active_with_npus() const {
  std::vector<const PortView*> active = in_use;
  for (const PortView& view : npu_ports) {
    if (view.port.state.is(PortState::active)) active.push_back(&view);
  }
  return active;
}

// sysfs shows every NIC even to a container or a user that was given only some. Root on the host itself is
// given all, so there a missing node is a fault.
void Scope::find_withheld() {
  const auto usable = [](const DeviceView& view) { return view.access.is(NodeAccess::usable); };
  if (std::ranges::none_of(all_devices, usable)) return;
  const bool ordinary_user = caller.process && caller.process->uid && *caller.process->uid != 0;
  const bool may_lack_nodes = ordinary_user || !caller.device_nodes->filled_by_kernel;
  for (DeviceView& view : all_devices) {
    const std::string& name = view.device.name;
    const bool named = std::ranges::count(settings.filter.include, name) > 0 ||
                       std::ranges::any_of(lists, [&](const DeviceList& list) { return list.naming(name); });
    view.withheld = !named && (view.access.is(NodeAccess::denied) ||
                               (view.access.is(NodeAccess::missing) && may_lack_nodes));
  }
}

void Scope::add_ports(const DeviceView& owner, std::vector<PortView>& views) const {
  const Device& device = owner.device;
  for (const Port& port : device.ports) {
    PortView view{device, port, owner, port_name(device, port)};
    if (settings.inventory) view.expected = settings.inventory->find_port(device.name, port.number);
    for (const DeviceList& list : lists) {
      const auto* entry = list.naming(device.name, port.number);
      if (entry != nullptr && (entry->port || device.ports.size() == 1)) view.named_by = list.variable;
    }
    views.push_back(std::move(view));
  }
}

std::optional<std::uint64_t> number_in(const JobSetting& setting) {
  const std::string_view text = trim(setting.value);
  if (!setting.name.starts_with("NCCL_") || !text.starts_with('0')) return parse_uint(text);
  return parse_uint(text, text.starts_with("0x") || text.starts_with("0X") ? 16 : 8);
}

const JobSetting* Scope::setting(std::string_view name) const {
  return caller.process ? caller.process->find_setting(name) : nullptr;
}

bool Scope::is_beside_job(const std::string& subject) const {
  bool found = false;
  for (const PortView& view : ports) {
    if (view.name != subject && view.device.name != subject) continue;
    const auto selects = [&view](const DeviceList& list) {
      return list.selects(view.device.name, view.port.number);
    };
    if (lists.empty() || view.expected != nullptr || std::ranges::any_of(lists, selects)) return false;
    found = std::ranges::count(settings.filter.include, view.device.name) == 0;
  }
  return found;
}

bool Scope::library_uses(std::string_view variable, const PortView& view) const {
  const std::string_view library = variable.substr(0, variable.find('_') + 1);
  return !view.owner.withheld && std::ranges::all_of(lists, [&](const DeviceList& list) {
    return !list.variable.starts_with(library) || list.selects(view.device.name, view.port.number);
  });
}

}  // namespace verbena::checks
