#include <fmt/core.h>

#include <algorithm>

#include "alarms/resource_rules.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace verbena {
namespace {

constexpr unsigned kLeakSteps = 4;

std::string describe_leak(const OwnerTotal& total, const Tally& before, Duration span) {
  std::vector<std::string> kinds;
  for (const ResourceKind kind : kResourceKinds) {
    if (total.tally.counts[kind] <= before.counts[kind]) continue;
    kinds.push_back(
        fmt::format("{} from {} to {}", to_string(kind), before.counts[kind], total.tally.counts[kind]));
  }
  return fmt::format("{}{} keeps taking resources: {} in {}", total.owner.label(),
                     total.job ? " of " + *total.job : "", join(kinds, ", "),
                     format_duration(std::chrono::ceil<std::chrono::seconds>(span)));
}

}  // namespace

void LeakRule::advance(Growth& growth, const Tally& tally, MonoTime time, Duration window) {
  if (time - growth.step_start < window / kLeakSteps) return;
  if (tally.objects() > growth.at_step_start) {
    ++growth.rising_steps;
    growth.flat_steps = 0;
  } else {
    growth.rising_steps = 0;
    growth.flat_steps = std::min(growth.flat_steps + 1, kLeakSteps);
    growth.start = time;
    growth.at_start = tally;
  }
  growth.step_start = time;
  growth.at_step_start = tally.objects();
}

void LeakRule::judge_device(const DeviceAccount& device, MonoTime time, const AlarmSettings& settings,
                            Growths& growths, Docket& docket) {
  Growths present;
  for (const OwnerTotal& total : device.owners) {
    const std::string key = total.owner.key();
    const std::uint64_t held = total.tally.objects();
    const auto known = growths.find(key);
    Growth& growth = present[key];
    growth = known != growths.end()
                 ? std::move(known->second)
                 : Growth{.start = time, .at_start = total.tally, .step_start = time, .at_step_start = held};
    advance(growth, total.tally, time, settings.leak_window);

    const AlarmPlace place{device.key, device.name, {}, key};
    const bool firing = docket.is_firing(AlarmRule::resource_leak, place);
    if (growth.rising_steps >= kLeakSteps && held >= growth.at_start.objects() + settings.leak_objects) {
      if (!firing) growth.before_leak = growth.at_start.objects();
      docket.bad(AlarmRule::resource_leak, place, describe_leak(total, growth.at_start, time - growth.start),
                 alarm_owner(total));
    } else if (growth.flat_steps >= kLeakSteps || held <= growth.before_leak) {
      docket.fine(AlarmRule::resource_leak, place);
    }
  }
  growths = std::move(present);
  docket.fine_where(AlarmRule::resource_leak, [&](const Alarm& alarm) {
    return alarm.device_key == device.key && !growths.contains(alarm.detail);
  });
}

void LeakRule::judge(const Snapshot& snapshot, const Accounts& accounts, const AlarmSettings& settings,
                     Docket& docket) {
  std::erase_if(devices_, [&](const auto& entry) {
    return std::ranges::find(accounts.devices, entry.first, &DeviceAccount::key) == accounts.devices.end();
  });
  for (const DeviceAccount& device : accounts.devices) {
    if (!device.listed || device.listed->is_partial()) continue;
    const MonoTime time = snapshot.resources->find_device(device.name)->holdings->time;
    judge_device(device, time, settings, devices_[device.key], docket);
  }
}

}  // namespace verbena
