#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

constexpr Threshold kClimbFactor{"ber_climbing", "factor", Threshold::rate, 10};
// Of what FEC can mend. Far below that, a sound link's rate wanders by more than any factor.
constexpr double kLeastTellingShare = 5e-4;

std::optional<Outcome> judge_climb(const CableView& cable, double factor) {
  if (!cable.past || cable.past->days.size() < 3) return std::nullopt;
  const std::vector<DailyErrorRate>& days = cable.past->days;
  const double today = days.back().ber;
  if (today < kLeastTellingShare * most_correctable_ber(cable.read->fec_mode)) return std::nullopt;
  // The median of the older half, so that one quiet day or one burst decides nothing.
  std::vector<DailyErrorRate> older(days.begin(), days.begin() + std::ssize(days) / 2);
  std::ranges::sort(older, {}, &DailyErrorRate::ber);
  const DailyErrorRate& usual = older[older.size() / 2];
  if (today < factor * usual.ber || days[days.size() - 2].ber <= 2 * usual.ber) return std::nullopt;
  return warned(fmt::format("FEC corrects {:.1e} of the bits, up from {:.1e} {} days before", today,
                            usual.ber, static_cast<double>(days.back().day) - static_cast<double>(usual.day)),
                "a steady rate", "Clean the fibre at both ends, or plan to replace it and its modules.");
}

void judge_ber_climbing(const NodeState& node, Findings& findings) {
  judge_cables(node, findings, [&findings](const CableView& cable) {
    return judge_climb(cable, findings.number(kClimbFactor));
  });
}

}  // namespace

Fault ber_climbing() {
  return {.id = "cable.ber",
          .alarm = "ber_climbing",
          .thresholds = {kClimbFactor},
          .rule =
              "The agent keeps each day's rate for 14 days, or until the module is swapped. A link warns "
              "when today's is `factor` times what was usual in the older half of them, and yesterday's was "
              "over twice that. Rates below 1e-7 on RS, and in proportion on other modes, do not count.",
          .judge = judge_ber_climbing};
}

}  // namespace verbena::faults
