#include <cerrno>
#include "faults/fault.hpp"
#include "model/trials.hpp"

namespace verbena::faults {
namespace {

Outcome judge_opening(const Result<>& opened) {
  constexpr const char* kExpected = "a PD, CQ, QP and MR";
  if (opened) return passed("made a PD, CQ, QP and MR", kExpected);
  const Error& error = opened.error();
  if (error.cause == Cause::timed_out || error.errno_value == ELIBACC) return undecided(error, kExpected);
  const auto refused = [&error](const char* remedy) { return failed(error.text(), kExpected, remedy); };
  switch (error.errno_value) {
    case EAGAIN:
      return refused("Raise rdma.max in this cgroup or its ancestors: see limits.cgroup.") | Blame::caller;
    case EPERM:
    case ENOMEM:
      return refused(
                 "Raise the memlock limit (`ulimit -l unlimited`): see limits.memlock and limits.objects.") |
             Blame::caller;
    case EACCES: return refused("Give this user the device's node: see verbs.device_node.") | Blame::caller;
    default:
      return refused(
          "See verbs.device_node and verbs.provider, and look in `dmesg` for the driver's reason.");
  }
}

void judge_verbs_open(const NodeState& node, Findings& findings) {
  const auto is_used_up = [&node](const std::string& device) {
    return std::ranges::any_of(node.accounts.limits, [&](const LimitUse& use) {
      return use.scope == LimitScope::device && use.device == device && use.fraction() >= 0.99;
    });
  };
  for (const auto& [device, opened] : findings.options.trials->opens) {
    const Outcome outcome = judge_opening(opened);
    const DeviceView* view = node.find_device(device);
    if (view == nullptr) continue;
    findings.add(*view, outcome.is_problem && is_used_up(device) ? outcome | Blame::job : outcome);
  }
}

}  // namespace

Fault verbs_open() {
  return {
      .id = "verbs.open",
      .needs = Needs::live_kernel,
      .required = true,
      .title = "The caller can make verbs objects",
      .symptom = "A silent fall-back to TCP",
      .rule =
          "Each device with an active rail is opened, and a PD, CQ, QP and MR are made under the caller's "
          "own limits. A refusal by a limit, or on a device that jobs have used up, is no fault of the node.",
      .if_nothing = "no device with an active port",
      .judge = judge_verbs_open};
}

}  // namespace verbena::faults
