#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

constexpr Duration kSwapTold = std::chrono::hours(1);

void judge_module_swapped(const NodeState& node, Findings& findings) {
  judge_cables(node, findings, [&node](const CableView& cable) -> std::optional<Outcome> {
    const SeenCable* past = cable.past.get();
    if (past == nullptr || !past->replaced || !past->module || past->replaced_at > node.snapshot.time ||
        past->replaced_at < node.snapshot.time - kSwapTold)
      return std::nullopt;
    Outcome outcome = warned(past->module->text(), past->replaced->text() + ", as before",
                             "If no repair was planned, find out whether two cables have changed places.");
    outcome.summary =
        fmt::format("the module was swapped: {} replaced {}", past->module->text(), past->replaced->text());
    outcome.observed = "the module is now " + outcome.observed;
    return outcome;
  });
}

}  // namespace

Fault module_swapped() {
  return {.id = "cable.module",
          .alarm = "module_swapped",
          .needs_link = false,
          .rule =
              "A port warns for an hour when its module has another serial than the agent last saw there, "
              "even if the node was off in between.",
          .judge = judge_module_swapped};
}

}  // namespace verbena::faults
