#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

std::string priorities_text(unsigned mask) {
  std::vector<std::string> numbers;
  for (const unsigned priority : priorities_in(mask)) numbers.push_back(std::to_string(priority));
  return numbers.empty() ? "no PFC" : "PFC on priority " + join(numbers, ", ");
}

std::optional<Outcome> judge_pfc(const NodeState& node, const CableView& cable, const Findings& findings) {
  constexpr const char* kAgreement = "what the switch advertises";
  if (cable.netdev == nullptr || cable.is_down()) return cannot_tell(findings);
  const Neighbour* far = cable.far_end();
  if (far == nullptr) {
    const Reading<bool> heard = why_no_neighbour(node.snapshot, cable);
    return heard.failed() ? undecided(heard.error(), kAgreement) : cannot_tell(findings);
  }
  if (!cable.has_link) return unread(cable.has_link.error(), "the state of the link", kAgreement);
  if (!far->pfc_priorities) return cable.neighbour != nullptr ? std::nullopt : cannot_tell(findings);
  const std::string expected = priorities_text(*far->pfc_priorities) + ", as " + far->text() + " advertises";
  const Reading<NetdevQos> own = qos_of(node, *cable.netdev);
  if (!own) return own.failed() ? undecided(own.error(), expected) : cannot_tell(findings);
  const std::string observed = priorities_text(own->pfc_priorities);
  if (own->pfc_priorities == *far->pfc_priorities)
    return as_of_far_end(node, cable, passed(observed, expected));
  const std::string remedy = fmt::format(
      "Give both ends the same priorities. `dcb pfc show dev {}` shows this end's.", cable.netdev->name);
  return as_of_far_end(node, cable, warned(observed, expected, remedy) | Blame::network);
}

void judge_switch_pfc(const NodeState& node, Findings& findings) {
  judge_cables(node, findings, [&](const CableView& cable) { return judge_pfc(node, cable, findings); });
}

}  // namespace

Fault switch_pfc() {
  return {.id = "cable.switch",
          .alarm = "pfc_mismatch",
          .title = "PFC and the MTU agree with what the switch advertises",
          .symptom = "Drops under load, or of large packets",
          .rule =
              "A port warns when its priorities with PFC are not those in its switch's LLDP frames. Many "
              "switches send none, which proves nothing.",
          .if_nothing = "no switch advertises either",
          .judge = judge_switch_pfc};
}

}  // namespace verbena::faults
