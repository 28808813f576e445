#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "alarms/resource_rules.hpp"
#include "base/units.hpp"

namespace verbena {
namespace {

std::string limit_detail(const LimitUse& use) {
  if (use.scope == LimitScope::device) return use.resource;
  if (use.scope == LimitScope::cgroup) return use.resource + " " + use.subject;
  return fmt::format("memlock pid:{}", use.pid.value_or(0));
}

std::string describe_limit(const LimitUse& use) {
  if (use.scope == LimitScope::memlock) {
    return fmt::format("{} has pinned {} of its memlock limit of {}", use.subject, format_bytes(use.used),
                       format_bytes(use.limit));
  }
  return fmt::format("{} is at {} of the {} that {} allows", use.resource, use.used, use.limit,
                     use.scope == LimitScope::device ? "the device" : "the cgroup " + use.subject);
}

// A cgroup that may open only a few contexts is meant to use them all.
bool is_near(const LimitUse& use, double share) {
  constexpr std::uint64_t kFewHandles = 8;
  return use.used > 0 && use.fraction() >= share && (use.resource != "hca_handle" || use.limit > kFewHandles);
}

// For the device's own limit, the owner that holds most of that kind.
std::optional<AlarmOwner> limit_owner(const LimitUse& use, const Accounts& accounts) {
  if (use.scope == LimitScope::cgroup)
    return use.job ? std::optional(AlarmOwner{.job = use.job}) : std::nullopt;
  if (use.scope == LimitScope::memlock) {
    const auto found =
        std::ranges::find(accounts.owners, use.pid, [](const auto& total) { return total.owner.pid; });
    return found == accounts.owners.end() ? std::nullopt : std::optional(alarm_owner(*found));
  }
  const auto kind = parse_resource_kind(use.resource);
  const DeviceAccount* device = accounts.find_device(use.device);
  if (!kind || device == nullptr || device->owners.empty()) return std::nullopt;
  return alarm_owner(*std::ranges::max_element(device->owners, {},
                                               [&](const auto& total) { return total.tally.counts[*kind]; }));
}

// A limit that is no longer listed has gone with its cgroup, unless it merely could not be read.
bool cgroup_limits_are_whole(const DeviceResources* device) {
  if (device == nullptr || !device->holdings || device->holdings->cgroup_failure) return false;
  return std::ranges::none_of(device->holdings->incomplete.values,
                              [](const auto& gap) { return gap.has_value(); }) &&
         std::ranges::all_of(device->holdings->cgroup_limits, [](const CgroupLimit& limit) {
           return limit.max_handles && limit.max_objects && limit.handles && limit.objects;
         });
}

bool memlock_has_gone(const Alarm& alarm, const Accounts& accounts) {
  const auto was_listed = [](const DeviceAccount& device) { return device.listed.has_value(); };
  return !accounts.incomplete && std::ranges::any_of(accounts.devices, was_listed) &&
         std::ranges::none_of(accounts.owners, [&](const OwnerTotal& total) {
           return alarm.owner && alarm.owner->pid == total.owner.pid &&
                  (!total.owner.pinned_bytes || !total.owner.memlock_bytes);
         });
}

}  // namespace

AlarmOwner alarm_owner(const OwnerTotal& total) {
  const Owner& owner = total.owner;
  if (owner.kind == OwnerKind::kernel) return {.module = owner.module};
  if (owner.kind != OwnerKind::process) return {};
  return {.pid = owner.pid, .command = owner.command.optional(), .job = total.job};
}

void judge_limits(const Snapshot& snapshot, const Accounts& accounts, const AlarmSettings& settings,
                  Docket& docket) {
  std::set<std::pair<std::string, std::string>> judged;
  for (const LimitUse& use : accounts.limits) {
    const DeviceAccount* device = accounts.find_device(use.device);
    const std::string detail = limit_detail(use);
    const AlarmPlace place{device == nullptr ? std::string_view() : device->key, use.device, {}, detail};
    judged.emplace(use.device, detail);
    if (is_near(use, settings.limit_share)) {
      docket.bad(AlarmRule::resource_limit, place, describe_limit(use), limit_owner(use, accounts));
    } else {
      docket.fine(AlarmRule::resource_limit, place);
    }
  }
  docket.fine_where(AlarmRule::resource_limit, [&](const Alarm& alarm) {
    if (judged.contains({alarm.device, alarm.detail})) return false;
    if (alarm.device.empty()) return memlock_has_gone(alarm, accounts);
    return alarm.detail.starts_with("hca_") &&
           cgroup_limits_are_whole(snapshot.resources->find_device(alarm.device));
  });
}

}  // namespace verbena
