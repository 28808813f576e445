#include <fmt/core.h>

#include <array>

#include "base/units.hpp"
#include "faults/rules.hpp"
#include "model/resource_set.hpp"

namespace verbena::checks {
namespace {

// Below this, the queues and buffers of one NCCL or MPI process do not fit.
constexpr std::uint64_t kLeastMemlockBytes = 64 * kMiB;
constexpr double kNearLimit = 0.9;
constexpr double kAtLimit = 0.99;

Outcome judge_memlock(const Scope& scope, std::uint64_t bytes, std::string remedy) {
  const auto& least = scope.settings.least_memlock_bytes;
  const std::string expected = least ? format_bytes(*least) + " or more" : "unlimited";
  if (bytes == kUnlimited) return passed("unlimited", expected);
  if (bytes < least.value_or(kLeastMemlockBytes))
    return failed(format_bytes(bytes), expected, std::move(remedy));
  return least ? passed(format_bytes(bytes), expected)
               : warned(format_bytes(bytes), expected, std::move(remedy));
}

Outcome judge_own_memlock(const Scope& scope) {
  const auto& process = scope.caller.process;
  if (!process) return unread(process.error(), "the caller's limits", "unlimited");
  if (process->exempt_from_memlock.is(true)) return passed("exempt, by CAP_IPC_LOCK", "unlimited");
  if (!process->memlock_bytes)
    return unread(process->memlock_bytes.error(), "the caller's limits", "unlimited");
  return judge_memlock(
      scope, *process->memlock_bytes,
      "Run `ulimit -l unlimited`. To allow that, put `* - memlock unlimited` in "
      "/etc/security/limits.conf, LimitMEMLOCK=infinity in a unit, or `--ulimit memlock=-1` on a "
      "container.");
}

Outcome judge_launcher(const Scope& scope, const Launcher& launcher) {
  if (!launcher.memlock_bytes) return unread(launcher.memlock_bytes.error(), "its limits", "unlimited");
  const std::string unit = launcher.name == "dockerd" ? "docker" : launcher.name;
  Outcome outcome =
      judge_memlock(scope, *launcher.memlock_bytes,
                    fmt::format("Run `systemctl edit {}`, set LimitMEMLOCK=infinity under [Service], "
                                "and restart it. systemd ignores limits.conf.",
                                unit));
  // A container can be given CAP_IPC_LOCK or a limit of its own.
  if (launcher.name != "slurmd" && outcome.status == CheckStatus::fail) outcome.status = CheckStatus::warn;
  return outcome;
}

int severity(CheckStatus status) {
  return status == CheckStatus::fail      ? 3
         : status == CheckStatus::warn    ? 2
         : status == CheckStatus::unknown ? 1
                                          : 0;
}

Outcome judge_cap(const CgroupCap& cap) {
  // The least that any use of the device takes: a context; and a PD, CQ, QP and MR.
  const std::uint64_t needed = cap.resource == "hca_handle" ? 1 : 4;
  const std::string expected =
      fmt::format("under {:.0f}% of rdma.max, and {} free", 100 * kNearLimit, needed);
  if (!cap.current && cap.max >= needed) return undecided(cap.current.error(), expected);
  const std::uint64_t used = cap.current ? *cap.current : 0;
  const std::string observed =
      cap.current ? fmt::format("{} {} of {} in cgroup {}", cap.resource, used, cap.max, cap.cgroup)
                  : fmt::format("{}={} in cgroup {}", cap.resource, cap.max, cap.cgroup);
  const std::string remedy =
      fmt::format("Write `{} {}=max` to rdma.max of cgroup {}, or free what `verbena res` shows.", cap.device,
                  cap.resource, cap.cgroup);
  if (used > cap.max || cap.max - used < needed) return failed(observed, expected, remedy);
  if (static_cast<double>(used) >= kNearLimit * static_cast<double>(cap.max))
    return warned(observed, expected, remedy);
  return passed(observed, expected);
}

Outcome judge_caps(const std::vector<CgroupCap>& caps, const std::string& device) {
  std::optional<Outcome> worst;
  for (const CgroupCap& cap : caps) {
    if (cap.device != device) continue;
    Outcome outcome = judge_cap(cap);
    if (!worst || severity(outcome.status) > severity(worst->status)) worst = std::move(outcome);
  }
  return worst.value_or(passed("no limit", "room under rdma.max"));
}

Outcome judge_objects(const Device& device, const ResourceSet* resources) {
  const std::string expected = fmt::format("under {:.0f}% of each limit", 100 * kNearLimit);
  if (!device.limits) return unread(device.limits.error(), "the device's limits", expected);
  const DeviceResources* held = resources != nullptr ? resources->find_device(device.name) : nullptr;
  if (held == nullptr) {
    return unread(resources != nullptr ? resources->incomplete.value_or(Error{}) : Error{}, "resource counts",
                  expected);
  }
  const DeviceLimits& limits = *device.limits;
  using enum ResourceKind;
  const std::array<std::pair<ResourceKind, std::uint64_t>, 5> kinds{{{qp, limits.max_qp},
                                                                     {cq, limits.max_cq},
                                                                     {pd, limits.max_pd},
                                                                     {mr, limits.max_mr},
                                                                     {srq, limits.max_srq}}};
  double fullest = -1;
  std::string observed;
  Error missing;
  for (const auto& [kind, limit] : kinds) {
    const Reading<std::uint64_t>& count = held->counts[kind];
    if (count.failed()) missing = count.error();
    if (!count || limit == 0 || static_cast<double>(*count) / static_cast<double>(limit) <= fullest) continue;
    fullest = static_cast<double>(*count) / static_cast<double>(limit);
    observed = fmt::format("{} {} of {}", to_string(kind), *count, limit);
  }
  const std::string remedy =
      fmt::format("Find the holder with `verbena res --device {}`, and end it.", device.name);
  if (fullest >= kAtLimit) return failed(observed, expected, remedy);
  if (fullest >= kNearLimit) return warned(observed, expected, remedy);
  return fullest < 0 || missing != Error{} ? unread(missing, "resource counts", expected)
                                           : passed(observed, expected);
}

}  // namespace

void limits_memlock(const Scope& scope, Report& report) {
  if (scope.devices.empty() && !scope.npus.empty()) return report.if_empty("NPUs do not use verbs");
  report.add("caller", judge_own_memlock(scope));
  const auto& launchers = scope.caller.launchers;
  if (launchers.failed()) report.add("daemons", undecided(launchers.error(), "unlimited"));
  if (!launchers) return;
  for (const Launcher& launcher : *launchers) report.add(launcher.name, judge_launcher(scope, launcher));
}

void limits_cgroup(const Scope& scope, Report& report) {
  const auto& process = scope.caller.process;
  if (!process || !process->cgroup_caps) {
    return report.add(kNode, unread(process ? process->cgroup_caps.error() : process.error(),
                                    "the caller's cgroup", "room under rdma.max"));
  }
  for (const DeviceView* view : scope.devices) {
    if (!view->withheld) report.add(view->device, judge_caps(*process->cgroup_caps, view->device.name));
  }
  report.if_empty("no verbs device");
}

void limits_objects(const Scope& scope, Report& report) {
  for (const DeviceView* view : scope.devices) {
    if (view->may_open())
      report.add(view->device, judge_objects(view->device, scope.snapshot.resources.get()));
  }
  report.if_empty("no verbs device");
}

}  // namespace verbena::checks
