#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

constexpr Threshold kShareOfFec{"ber_high", "share", Threshold::fraction, 0.05};

std::optional<Outcome> judge_ber(const CableView& cable, const Findings& findings) {
  constexpr const char* kFewErrors = "an error rate that FEC can mend";
  if (cable.ber.failed()) return undecided(cable.ber.error(), kFewErrors);
  if (!cable.ber) return cannot_tell(findings);
  const double most = most_correctable_ber(cable.read->fec_mode);
  const double allowed = most * findings.number(kShareOfFec);
  // A rate that only the stronger codes can bear proves nothing while the code is unknown.
  const double allowed_on_any = most_correctable_ber(std::string("baser")) * findings.number(kShareOfFec);
  if (cable.read->fec_mode.failed() && *cable.ber <= allowed && *cable.ber > allowed_on_any)
    return undecided(cable.read->fec_mode.error(), kFewErrors);
  if (*cable.ber <= allowed && !findings.options.keeps_passes) return std::nullopt;
  std::string observed = fmt::format("FEC corrects {:.1e} of the bits", *cable.ber);
  std::string expected = fmt::format("{:.1e} or less; it gives out near {:.0e}", allowed, most);
  if (*cable.ber <= allowed) return passed(std::move(observed), std::move(expected));
  return (*cable.ber > most ? failed : warned)(std::move(observed), std::move(expected), kCableRemedy);
}

void judge_ber_high(const NodeState& node, Findings& findings) {
  judge_cables(node, findings, [&findings](const CableView& cable) { return judge_ber(cable, findings); });
}

}  // namespace

Fault ber_high() {
  return {.id = "cable.ber",
          .alarm = "ber_high",
          .timing = kModuleTiming,
          .thresholds = {kShareOfFec},
          .title = "The bit error rate before correction is low, and steady",
          .symptom = "Lost frames, once FEC gives out",
          .rule =
              "Sound links correct errors all the time. A link fails beyond what its FEC can mend, which is "
              "near 2e-4 for RS, 1e-4 for low-latency RS and 2e-6 for BASE-R. It warns at a `share` of that.",
          .if_nothing = "no link counts the bits that FEC corrects",
          .judge = judge_ber_high};
}

}  // namespace verbena::faults
