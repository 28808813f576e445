#include "derive/job_settings.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace verbena {
namespace {

bool take_prefix(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

DeviceList::Entry parse_list_entry(std::string_view text, bool is_ucx) {
  const auto parts = split(text, ':');
  DeviceList::Entry entry{std::string(text), std::string(parts[0])};
  // NVSHMEM has a third part, a count. To UCX, a colon with no port after it matches nothing.
  if (parts.size() > 1 && (!parts[1].empty() || is_ucx)) {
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
    if (!item.empty()) list.entries.push_back(parse_list_entry(item, list.is_ucx()));
  }
  return list;
}

}  // namespace

bool DeviceList::matches(const Entry& entry, const std::string& device) const {
  if (!exact) return device.starts_with(entry.name);
  // From 1.22 UCX takes a range of numbers: mlx5_[0-11].
  const std::string_view name = entry.name;
  const std::size_t open = name.find('[');
  const std::size_t close = name.find(']', open);
  if (!is_ucx() || close == std::string::npos) return device == name;
  const std::string_view after = name.substr(close + 1);
  if (device.size() <= open + after.size() || !device.starts_with(name.substr(0, open)) ||
      !device.ends_with(after))
    return false;
  const auto number = parse_uint(device.substr(open, device.size() - open - after.size()));
  const auto ends = split(name.substr(open + 1, close - open - 1), '-');
  return number && parse_uint(ends.front()) && parse_uint(ends.front()) <= number &&
         number <= parse_uint(ends.back());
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

JobSettings::JobSettings(const CallerProcess& process) : all(process.settings) {
  for (const char* variable : {"NCCL_IB_HCA", "NVSHMEM_HCA_LIST", "UCX_NET_DEVICES"}) {
    const JobSetting* setting = find(variable);
    if (setting == nullptr) continue;
    DeviceList list = parse_device_list(*setting);
    if (!list.entries.empty() && !(list.is_ucx() && list.value == "all")) lists.push_back(std::move(list));
  }
}

const JobSetting* JobSettings::find(std::string_view name) const {
  const auto found = std::ranges::find(all, name, &JobSetting::name);
  return found == all.end() ? nullptr : &*found;
}

bool JobSettings::steers(std::string_view library) const {
  return std::ranges::any_of(
      all, [library](const JobSetting& setting) { return library_of(setting.name) == library; });
}

std::optional<std::uint64_t> number_in(const JobSetting& setting) {
  const std::string_view text = trim(setting.value);
  if (!setting.name.starts_with("NCCL_") || !text.starts_with('0')) return parse_uint(text);
  return parse_uint(text, text.starts_with("0x") || text.starts_with("0X") ? 16 : 8);
}

const Gid* first_v2_gid(const Port& port, bool ipv4) {
  if (!port.gids) return nullptr;
  const auto found = std::ranges::find_if(*port.gids, [ipv4](const Gid& gid) {
    return gid.type.is(GidType::roce_v2) && gid.is_ipv4() == ipv4 && !gid.is_link_local();
  });
  return found == port.gids->end() ? nullptr : &*found;
}

const Pkey* first_full_pkey(const Port& port) {
  if (!port.pkeys) return nullptr;
  const auto found = std::ranges::find_if(*port.pkeys, is_full_member);
  return found == port.pkeys->end() ? nullptr : &*found;
}

}  // namespace verbena
