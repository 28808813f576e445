#include "faults/device_list.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace verbena::checks {
namespace {

bool take_prefix(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

DeviceList::Entry parse_list_entry(std::string_view text) {
  const auto parts = split(text, ':');
  DeviceList::Entry entry{std::string(text), std::string(parts[0])};
  if (parts.size() > 1 && !parts[1].empty()) {
    // What is no port number becomes one that no device has.
    entry.port = static_cast<unsigned>(std::min<std::uint64_t>(parse_uint(parts[1]).value_or(0), UINT16_MAX));
  }
  return entry;
}

DeviceList parse_device_list(const JobSetting& setting) {
  DeviceList list{setting.name, setting.value};
  std::string_view text = setting.value;
  list.excludes = take_prefix(text, '^');
  list.exact = list.is_ucx() || take_prefix(text, '=');
  for (const std::string_view item : split(text, ',')) {
    if (!item.empty()) list.entries.push_back(parse_list_entry(item));
  }
  return list;
}

}  // namespace

bool DeviceList::matches(const Entry& entry, const std::string& device) const {
  return exact ? device == entry.name : device.starts_with(entry.name);
}

bool DeviceList::selects(const std::string& device, unsigned port) const {
  const auto covers = [&](const Entry& entry) {
    return matches(entry, device) && entry.port.value_or(port) == port;
  };
  return std::ranges::any_of(entries, covers) != excludes;
}

const DeviceList::Entry* DeviceList::naming(const std::string& device, std::optional<unsigned> port) const {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.name == device && (!port || !entry.port || entry.port == port);
  });
  return excludes || found == entries.end() ? nullptr : &*found;
}

std::vector<DeviceList> device_lists(const CallerProcess& process) {
  std::vector<DeviceList> lists;
  for (const char* variable : {"NCCL_IB_HCA", "UCX_NET_DEVICES"}) {
    const JobSetting* setting = process.find_setting(variable);
    if (setting == nullptr) continue;
    DeviceList list = parse_device_list(*setting);
    if (!list.entries.empty() && !(list.is_ucx() && list.value == "all")) lists.push_back(std::move(list));
  }
  return lists;
}

}  // namespace verbena::checks
