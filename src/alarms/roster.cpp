#include "alarms/roster.hpp"

#include <algorithm>

namespace verbena {
namespace {

bool has_vanished(const Device& device) { return device.failure && device.failure->cause == Cause::gone; }

// NPUs and the kernel's devices are found apart, so a problem with one kind hides none of the other.
bool is_listing_whole(const Snapshot& snapshot, bool in_kernel) {
  return is_first_read_over(snapshot) &&
         std::ranges::none_of(snapshot.discovery_problems, [&](const Problem& problem) {
           return (problem.subject != "npu") == in_kernel;
         });
}

}  // namespace

const Device* find_present_device(const Snapshot& snapshot, std::string_view key) {
  const auto found = std::ranges::find(snapshot.devices, key, &Device::key);
  return found == snapshot.devices.end() || has_vanished(*found) ? nullptr : &*found;
}

bool is_first_read_over(const Snapshot& snapshot) {
  return std::ranges::all_of(snapshot.sources, [](const SourceStatus& source) {
    return source.last_success || source.error || source.stuck;
  });
}

void Roster::enrol(const Snapshot& snapshot, const DeviceFilter& filter) {
  std::erase_if(memory_.devices, [&](const SeenDevice& seen) { return !filter.allows(seen.name); });
  for (const Device& device : snapshot.devices) {
    // Its key may be no more than its name, if it went before its identity was read.
    if (has_vanished(device) && device.in_kernel) continue;
    SeenDevice& seen = find_or_add(snapshot, device);
    seen.name = device.name;
    seen.in_kernel = device.in_kernel;
    if (device.pci) seen.is_virtual_function = device.is_virtual_function();
    for (FiringAlarm& firing : memory_.firing) {
      if (firing.alarm.device_key == device.key) firing.alarm.device = device.name;
    }
  }
}

SeenDevice* Roster::find(const Device& device) {
  const auto found = std::ranges::find(memory_.devices, device.key, &SeenDevice::key);
  return found == memory_.devices.end() ? nullptr : &*found;
}

// A device that is renamed while it is read seems to vanish, so the next listing must miss it too.
bool Roster::is_gone(const Snapshot& snapshot, const SeenDevice& seen) {
  if (find_present_device(snapshot, seen.key) != nullptr) {
    missed_.erase(seen.key);
    return false;
  }
  if (!is_listing_whole(snapshot, seen.in_kernel)) return false;
  const auto listing = std::ranges::find(snapshot.sources, "discovery", &SourceStatus::name);
  if (!seen.in_kernel || listing == snapshot.sources.end() || !listing->last_success) return true;
  return missed_.try_emplace(seen.key, *listing->last_success).first->second != *listing->last_success;
}

// A new key under the name of an absent device is that device again: in another slot, or with an identity
// that could not be read before.
SeenDevice& Roster::find_or_add(const Snapshot& snapshot, const Device& device) {
  auto found = std::ranges::find(memory_.devices, device.key, &SeenDevice::key);
  if (found != memory_.devices.end()) return *found;
  found = std::ranges::find_if(memory_.devices, [&](const SeenDevice& seen) {
    return seen.name == device.name &&
           std::ranges::find(snapshot.devices, seen.key, &Device::key) == snapshot.devices.end();
  });
  if (found == memory_.devices.end()) return memory_.devices.emplace_back(SeenDevice{.key = device.key});
  for (FiringAlarm& firing : memory_.firing) {
    Alarm& alarm = firing.alarm;
    if (alarm.device_key == found->key && alarm.rule != AlarmRule::device_gone) alarm.device_key = device.key;
  }
  found->key = device.key;
  return *found;
}

void Roster::judge_gone(const Snapshot& snapshot, const AlarmSettings& settings, const DeviceFilter& filter,
                        Docket& docket) {
  const auto is_expected = [&](const std::string& name) {
    return std::ranges::find(settings.expected, name, &ExpectedPort::device) != settings.expected.end();
  };
  const auto is_seen = [&](std::string_view text, auto member) {
    return std::ranges::find(memory_.devices, text, member) != memory_.devices.end();
  };

  // Virtual functions come and go with the pods and guests that they are given to.
  std::erase_if(memory_.devices, [&](const SeenDevice& seen) {
    if (!seen.is_virtual_function || is_expected(seen.name) || !is_gone(snapshot, seen)) return false;
    docket.withdraw_where([&](const Alarm& alarm) { return alarm.device_key == seen.key; });
    return true;
  });
  std::erase_if(missed_, [&](const auto& entry) { return !is_seen(entry.first, &SeenDevice::key); });
  for (const SeenDevice& seen : memory_.devices) {
    if (is_gone(snapshot, seen))
      docket.bad(AlarmRule::device_gone, {seen.key, seen.name}, "the device has disappeared");
  }
  for (const ExpectedPort& port : settings.expected) {
    if (is_seen(port.device, &SeenDevice::name) || !filter.allows(port.device) ||
        !is_listing_whole(snapshot, !port.device.starts_with("npu"))) {
      continue;
    }
    docket.bad(AlarmRule::device_gone, {"name:" + port.device, port.device},
               "this expected device is absent");
  }
  docket.fine_where(AlarmRule::device_gone, [&](const Alarm& alarm) {
    if (is_seen(alarm.device_key, &SeenDevice::key)) {
      return find_present_device(snapshot, alarm.device_key) != nullptr;
    }
    return !is_expected(alarm.device) || is_seen(alarm.device, &SeenDevice::name);
  });
}

}  // namespace verbena
