#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

// Below this, the queues and buffers of one NCCL or MPI process do not fit.
constexpr std::uint64_t kLeastMemlockBytes = 64 * kMiB;

Outcome judge_limit(const Findings& findings, std::uint64_t bytes, std::string remedy, bool can_fail = true) {
  const auto& least = findings.options.least_memlock_bytes;
  const std::string expected = least ? format_bytes(*least) + " or more" : "unlimited";
  if (bytes == kUnlimited) return passed("unlimited", expected);
  const bool is_low = bytes < least.value_or(kLeastMemlockBytes);
  if (least && !is_low) return passed(format_bytes(bytes), expected);
  Outcome outcome = (is_low && can_fail ? failed : advised)(format_bytes(bytes), expected, std::move(remedy));
  outcome.summary = "its memlock limit is " + outcome.observed;
  return outcome;
}

Outcome judge_own_memlock(const Reading<CallerProcess>& process, const Findings& findings) {
  if (!process) return unread(process.error(), "the caller's limits", "unlimited");
  if (process->exempt_from_memlock.is(true)) return passed("exempt, by CAP_IPC_LOCK", "unlimited");
  if (!process->memlock_bytes)
    return unread(process->memlock_bytes.error(), "the caller's limits", "unlimited");
  return judge_limit(
      findings, *process->memlock_bytes,
      "Run `ulimit -l unlimited`. To allow that, put `* - memlock unlimited` in /etc/security/limits.conf, "
      "LimitMEMLOCK=infinity in a unit, or `--ulimit memlock=-1` on a container.");
}

Outcome judge_launcher(const Launcher& launcher, const Findings& findings) {
  if (!launcher.memlock_bytes) return unread(launcher.memlock_bytes.error(), "its limits", "unlimited");
  // A container can be given CAP_IPC_LOCK or a limit of its own.
  return judge_limit(findings, *launcher.memlock_bytes,
                     fmt::format("Run `systemctl edit {}`, set LimitMEMLOCK=infinity under [Service], and "
                                 "restart it. systemd ignores limits.conf.",
                                 launcher.name == "dockerd" ? "docker" : launcher.name),
                     launcher.name == "slurmd");
}

void judge_memlock(const NodeState& node, Findings& findings) {
  if (std::ranges::none_of(node.snapshot.devices, &Device::in_kernel)) return;
  if (node.options.for_caller)
    findings.add("caller", judge_own_memlock(node.caller.process, findings) | Blame::caller);
  const auto& launchers = node.caller.launchers;
  if (!launchers)
    return findings.add(launchers.failed() ? "daemons" : kNode,
                        unread(launchers.error(), "the daemons' limits", "unlimited"));
  for (const Launcher& launcher : *launchers) findings.add(launcher.name, judge_launcher(launcher, findings));
}

}  // namespace

Fault memlock() {
  return {.id = "limits.memlock",
          .alarm = "memlock_low",
          .title = "Jobs may lock enough memory",
          .symptom = "ENOMEM from ibv_reg_mr",
          .rule =
              "The caller, unless it has CAP_IPC_LOCK, and slurmd fail below 64 MiB, and get advice short of "
              "unlimited. For containerd, dockerd and crio there is only advice. `--min-memlock` sets one "
              "threshold in place of both.",
          .if_nothing = "no verbs device",
          .judge = judge_memlock};
}

}  // namespace verbena::faults
