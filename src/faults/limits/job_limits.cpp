#include "faults/fault.hpp"
#include "faults/limits/holders.hpp"

namespace verbena::faults {
namespace {

constexpr const char* kRoomLeft = "room under the limit";
constexpr const char* kLimitRemedy = "Find the holders with `verbena res`, then end them or raise the limit.";

void add_full_limit(const NodeState& node, const LimitUse& use, Findings& findings) {
  Outcome outcome = warned("", kRoomLeft, kLimitRemedy) | Blame::job;
  const std::string of_pod = use.pod ? " of " + job_label(*use.job, use.pod) : "";
  if (use.scope == LimitScope::memlock) {
    outcome.summary = outcome.observed =
        fmt::format("{} has pinned {} of its memlock limit of {}", use.subject + of_pod,
                    format_bytes(use.used), format_bytes(use.limit));
    outcome.detail = fmt::format("memlock pid:{}", use.pid.value_or(0));
    const auto total =
        std::ranges::find(node.accounts.owners, use.pid, [](const OwnerTotal& one) { return one.owner.pid; });
    if (total != node.accounts.owners.end()) outcome.owner = holder_of(*total);
    return findings.add(kNode, std::move(outcome));
  }
  outcome.summary = outcome.observed = fmt::format("{} is at {} of the {} that the cgroup {}{} allows",
                                                   use.resource, use.used, use.limit, use.subject, of_pod);
  outcome.detail = use.resource + " " + use.subject;
  if (use.job) outcome.owner = AlarmOwner{.job = use.job, .pod = use.pod};
  if (const DeviceView* view = node.find_device(use.device)) findings.add(*view, std::move(outcome));
}

// A limit that is no longer listed has gone with its job, unless it merely could not be read.
void add_unread_limits(const NodeState& node, Findings& findings) {
  const auto hold = [](std::string detail) {
    Outcome outcome = inconclusive(skipped("not all owners and their limits were read"));
    outcome.detail = std::move(detail);
    return outcome;
  };
  const auto& resources = node.snapshot.resources;
  const auto is_listed = [](const DeviceAccount& device) { return device.listed.has_value(); };
  if (node.accounts.incomplete || std::ranges::none_of(node.accounts.devices, is_listed)) {
    findings.add(kNode, hold("memlock "));
    return findings.add(kNode, hold("hca_"));
  }
  for (const OwnerTotal& total : node.accounts.owners) {
    if (total.owner.pinned_bytes.failed() || total.owner.memlock_bytes.failed())
      findings.add(kNode, hold(fmt::format("memlock pid:{}", total.owner.pid)));
  }
  const auto is_read = [](const CgroupLimit& limit) {
    return limit.max_handles && limit.max_objects && limit.handles && limit.objects;
  };
  for (const DeviceView& view : node.devices) {
    const DeviceResources* held = resources->find_device(view.device.name);
    if (held == nullptr || !held->holdings || held->holdings->cgroup_failure ||
        !std::ranges::all_of(held->holdings->cgroup_limits, is_read))
      findings.add(view, hold("hca_"));
  }
}

void judge_job_limits(const NodeState& node, Findings& findings) {
  // A cgroup that may open only a few contexts is meant to use them all.
  constexpr std::uint64_t kFewHandles = 8;
  for (const LimitUse& use : node.accounts.limits) {
    if (use.scope == LimitScope::device || use.used == 0 ||
        (use.resource == "hca_handle" && use.limit <= kFewHandles))
      continue;
    if (use.fraction() >= findings.number(kNearLimit)) add_full_limit(node, use, findings);
  }
  if (!node.past.is_one_reading) add_unread_limits(node, findings);
}

}  // namespace

Fault job_limits() {
  return {.id = "limits.jobs",
          .alarm = "resource_limit",
          .title = "No job is near its own limits",
          .symptom = "A running job gets EAGAIN or ENOMEM",
          .rule =
              "A job warns when it reaches the `share` of limits.objects of its cgroup's `rdma.max`, or a "
              "process that of its memlock limit. An `hca_handle` of 8 or fewer is meant to be full. This "
              "needs every object's owner, which `status`, `top` and the agent read, and `check` does not.",
          .if_nothing = "no job is known to be near a limit",
          .judge = judge_job_limits};
}

}  // namespace verbena::faults
