#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

Outcome judge_cap(const CgroupCap& cap, double share) {
  // The least that any use of the device takes: a context; and a PD, CQ, QP and MR.
  const std::uint64_t needed = cap.resource == "hca_handle" ? 1 : 4;
  const std::string expected = fmt::format("under {:.0f}% of rdma.max, and {} free", 100 * share, needed);
  if (!cap.current && cap.max >= needed) return undecided(cap.current.error(), expected);
  const std::uint64_t used = cap.current ? *cap.current : 0;
  const std::string observed =
      cap.current ? fmt::format("{} {} of {} in cgroup {}", cap.resource, used, cap.max, cap.cgroup)
                  : fmt::format("{}={} in cgroup {}", cap.resource, cap.max, cap.cgroup);
  const bool is_full = used > cap.max || cap.max - used < needed;
  if (!is_full && static_cast<double>(used) < share * static_cast<double>(cap.max))
    return passed(observed, expected);
  return (is_full ? failed : warned)(
      observed, expected,
      fmt::format("Write `{} {}=max` to rdma.max of cgroup {}, or free what `verbena res` shows.", cap.device,
                  cap.resource, cap.cgroup));
}

void judge_cgroup_room(const NodeState& node, Findings& findings) {
  constexpr const char* kExpected = "room under rdma.max";
  const auto& process = node.caller.process;
  if (!node.options.for_caller) return;
  if (!process || !process->cgroup_caps) {
    return findings.add(kNode, unread(process ? process->cgroup_caps.error() : process.error(),
                                      "the caller's cgroup", kExpected) |
                                   Blame::caller);
  }
  const auto gravity = [](const Outcome& one) {
    return std::tuple(one.status == CheckStatus::fail, one.is_problem, !one.conclusive);
  };
  for (const DeviceView& view : node.devices) {
    if (!view.device.in_kernel || view.withheld || !view.is_needed()) continue;
    std::vector<Outcome> outcomes;
    for (const CgroupCap& cap : *process->cgroup_caps) {
      if (cap.device == view.device.name) outcomes.push_back(judge_cap(cap, findings.number(kNearLimit)));
    }
    findings.add(
        view, (outcomes.empty() ? passed("no limit", kExpected) : std::ranges::max(outcomes, {}, gravity)) |
                  Blame::caller);
  }
}

}  // namespace

Fault cgroup_room() {
  return {.id = "limits.cgroup",
          .title = "The caller's rdma cgroup has room",
          .symptom = "EAGAIN from any verbs call",
          .rule =
              "The caller fails when `rdma.max` of its cgroup or an ancestor leaves no room for a context "
              "and four objects. It warns from the `share` of limits.objects.",
          .if_nothing = "no verbs device",
          .judge = judge_cgroup_room};
}

}  // namespace verbena::faults
