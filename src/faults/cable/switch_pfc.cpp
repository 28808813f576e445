#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

std::string priorities_text(unsigned mask) {
  std::vector<std::string> numbers;
  for (unsigned priority = 0; priority < 8; ++priority) {
    if (((mask >> priority) & 1U) != 0) numbers.push_back(std::to_string(priority));
  }
  return numbers.empty() ? "no PFC" : "PFC on priority " + join(numbers, ", ");
}

std::optional<Outcome> judge_pfc(const NodeState& node, const CableView& cable, const Findings& findings) {
  const Neighbour* far = cable.is_up ? cable.far_end() : nullptr;
  const auto& all = node.caller.qos;
  if (far == nullptr || cable.netdev == nullptr || !all) return cannot_tell(findings);
  const auto own = all->find(cable.netdev->name);
  if (!far->pfc_priorities || own == all->end() || !own->second) return std::nullopt;
  const std::string observed = priorities_text(own->second->pfc_priorities);
  const std::string expected = priorities_text(*far->pfc_priorities) + ", as " + far->text() + " advertises";
  if (own->second->pfc_priorities == *far->pfc_priorities) return passed(observed, expected);
  return warned(observed, expected,
                fmt::format("Give both ends the same priorities. `dcb pfc show dev {}` shows this end's.",
                            cable.netdev->name)) |
         Blame::network;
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
