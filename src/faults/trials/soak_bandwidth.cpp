#include "faults/fault.hpp"
#include "faults/trials/moved.hpp"

namespace verbena::faults {
namespace {

Outcome judge_soak_rate(const SoakTrial& soak, std::optional<double> least_gbps) {
  constexpr const char* kRemedy =
      "See port.rate, pci.link and soak.errors, and whether anything else loads the port.";
  Outcome outcome = judge_moved(soak.moved, kRemedy);
  if (outcome.status == CheckStatus::skip) outcome.status = CheckStatus::unknown;
  if (!soak.moved || outcome.status == CheckStatus::fail) return outcome;
  const std::string observed = format_bit_rate(soak.moved->bytes_per_second) +
                               (soak.peer.empty() ? " through loopback" : " to " + soak.peer);
  const std::string expected = least_gbps ? fmt::format("{} Gb/s or more", *least_gbps) : kVerifiedWrite;
  if (soak.moved->bytes_per_second * 8e-9 < least_gbps.value_or(0))
    return failed(observed, expected, kRemedy);
  return outcome.status == CheckStatus::pass ? passed(observed, expected) : std::move(outcome);
}

void judge_soak_bandwidth(const NodeState& node, Findings& findings) {
  const Trials& trials = *findings.options.trials;
  for (const PortView* view : node.in_use) {
    if (trials.soaks.contains(view->name))
      findings.add(*view, judge_soak_rate(trials.soaks.at(view->name), trials.least_soak_gbps));
  }
  if (trials.soaked && trials.soaks.empty()) {
    findings.add(kNode,
                 failed("no port could be loaded", kVerifiedWrite, "See port.state and verbs.device_node."));
  }
}

}  // namespace

Fault soak_bandwidth() {
  return {.id = "soak.bandwidth",
          .needs = Needs::traffic,
          .required = true,
          .chooses_ports = true,
          .title = "Each port holds its bandwidth under load",
          .symptom = "A repaired node fails again",
          .rule =
              "With `--soak`, all active rails are loaded at once, towards the peer where there is a route "
              "and else through loopback. A rail fails on any error, or below `--min-gbps`.",
          .if_nothing = "no --soak was given",
          .judge = judge_soak_bandwidth};
}

}  // namespace verbena::faults
