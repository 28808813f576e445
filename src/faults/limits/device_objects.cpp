#include "faults/fault.hpp"
#include "faults/limits/holders.hpp"

namespace verbena::faults {
namespace {

// It keeps this fault's alarms from resolving, but not those of jobs' limits on the same device.
Outcome unread_objects(const Error& reason, std::string_view what, const std::string& expected) {
  Outcome outcome = unread(reason, what, expected);
  outcome.conclusive = true;
  outcome.counters = {"objects"};
  return outcome;
}

void judge_objects(const NodeState& node, const DeviceView& view, Findings& findings) {
  const Device& device = view.device;
  const double share = findings.number(kNearLimit);
  const std::string expected = fmt::format("under {:.0f}% of each limit", 100 * share);
  if (!device.limits)
    return findings.add(view, unread_objects(device.limits.error(), "the device's limits", expected));
  const DeviceAccount* held = node.accounts.find_device(device.name);
  const auto& resources = node.snapshot.resources;
  Error missing = resources && held == nullptr ? resources->incomplete.value_or(Error{}) : Error{};
  for (const ResourceKind kind : kResourceKinds) {
    if (held != nullptr && held->counts[kind].failed()) missing = held->counts[kind].error();
  }
  const LimitUse* fullest = nullptr;
  const auto describe = [](const LimitUse& use) {
    return fmt::format("{} {} of {}", use.resource, use.used, use.limit);
  };
  for (const LimitUse& use : node.accounts.limits) {
    if (use.scope != LimitScope::device || use.device != device.name) continue;
    if (fullest == nullptr) fullest = &use;
    if (use.fraction() < share) break;
    Outcome outcome =
        warned(describe(use), expected,
               fmt::format("Find the holder with `verbena res --device {}`, and end it.", device.name)) |
        Blame::job;
    outcome.summary =
        fmt::format("{} is at {} of the {} that the device allows", use.resource, use.used, use.limit);
    outcome.detail = use.resource;
    outcome.counters = {"objects"};
    const auto holds = [kind = *parse_resource_kind(use.resource)](const OwnerTotal& total) {
      return total.tally.counts[kind];
    };
    if (!held->owners.empty()) outcome.owner = holder_of(*std::ranges::max_element(held->owners, {}, holds));
    findings.add(view, std::move(outcome));
  }
  if (fullest == nullptr || missing != Error{})
    return findings.add(view, unread_objects(missing, "resource counts", expected));
  if (fullest->fraction() < share) findings.add(view, passed(describe(*fullest), expected));
}

void judge_device_objects(const NodeState& node, Findings& findings) {
  for (const DeviceView& view : node.devices) {
    if (view.device.in_kernel && view.is_shown() && view.may_open() &&
        (view.is_needed() || view.device.limits))
      judge_objects(node, view, findings);
  }
}

}  // namespace

Fault device_objects() {
  return {.id = "limits.objects",
          .alarm = "resource_limit",
          .thresholds = {kNearLimit},
          .title = "The device has objects to spare",
          .symptom = "Queue pairs cannot be made",
          .rule =
              "A device warns when its PDs, CQs, QPs, MRs or SRQs reach `share` of its limit, and the alarm "
              "names the largest holder. That is a job's fault, so it fails no node; verbs.open shows "
              "whether the caller can still make any.",
          .if_nothing = "no verbs device",
          .judge = judge_device_objects};
}

}  // namespace verbena::faults
