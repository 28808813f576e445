#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

constexpr Threshold kFailuresInARow{"source_stuck", "failures", Threshold::count, 3};

void judge_source_stuck(const NodeState& node, Findings& findings) {
  const std::vector<SourceStatus>& sources = node.snapshot.sources;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const SourceStatus& source = sources[i];
    const std::uint64_t failures = node.past.failures_in_a_row.at(i);
    if (failures == 0 && (source.last_success || source.error)) continue;
    const DeviceView* view = source.device.empty() ? nullptr : node.find_device(source.device);
    // port.state tells of a device that hangs.
    if (!source.device.empty() &&
        (view == nullptr || (view->device.failure && view->device.failure->cause == Cause::timed_out)))
      continue;
    // A tool that is killed at its deadline frees its lane, and is no less stuck for that.
    const bool is_stuck = source.stuck || (source.error && source.error->cause == Cause::timed_out);
    Outcome outcome = inconclusive(skipped("the " + source.name + " source has not answered yet"));
    if (is_stuck || static_cast<double>(failures) >= findings.number(kFailuresInARow)) {
      outcome = undecided(source.error.value_or(Error{Cause::timed_out}), "an answer");
      outcome.is_problem = true;
      outcome.summary = outcome.observed = fmt::format(
          "the {} source {}: {}", source.name, is_stuck ? "is stuck" : "keeps failing", outcome.observed);
    } else if (node.past.is_one_reading) {
      continue;
    }
    outcome.detail = source.name;
    view != nullptr ? findings.add(*view, std::move(outcome)) : findings.add(kNode, std::move(outcome));
  }
}

}  // namespace

Fault source_stuck() {
  return {.id = "node.sources",
          .alarm = "source_stuck",
          .thresholds = {kFailuresInARow},
          .title = "Every source of readings answers",
          .symptom = "Faults go unseen",
          .rule =
              "A source, such as netlink, verbs or a vendor's tool, is unknown when a read outlasts "
              "`--timeout`, or fails `failures` times in a row. What this kernel lacks, or this user may not "
              "read, does not count.",
          .if_nothing = "no source is stuck",
          .judge = judge_source_stuck};
}

}  // namespace verbena::faults
