#include "faults/fault.hpp"
#include "faults/link/error_counters.hpp"

namespace verbena::faults {
namespace {

constexpr Threshold kErrorsPerMinute{"error_rate", "per_minute", Threshold::rate, 10};
constexpr Threshold kErrorWindow{"error_rate", "window", Threshold::seconds, 60};
constexpr Threshold kIgnoredErrors{"error_rate", "ignore", Threshold::globs};

// The worst bit error rate that the InfiniBand specification and IEEE 802.3 allow a sound link.
constexpr double kSpecifiedErrorRate = 1e-12;

// How many of these make it the node's own link or slot that is at fault. None for errors that a peer, a job
// or congestion can cause.
std::optional<double> hardware_limit(std::string_view counter, double gbps, double seconds) {
  if (counter == "pcie_fatal_errors") return 1;
  // Each of these is already a burst of errors.
  for (const std::string_view burst :
       {"link_error_recoveries", "link_integrity_errors", "buffer_overruns", "pcie_nonfatal_errors"}) {
    if (counter == burst) return 3;
  }
  // Chance alone takes a link at its specified rate past twice that, or past 10, in about one minute of
  // 100,000.
  for (const std::string_view spoilt :
       {"symbol_errors", "receive_errors", "fcs_errors", "fec_uncorrectable_blocks", "icrc_errors"}) {
    if (counter == spoilt) return std::max(2 * kSpecifiedErrorRate * gbps * 1e9 * seconds, 10.0);
  }
  return std::nullopt;
}

Outcome judge_errors(const NodeState& node, const PortView& view, const Findings& findings) {
  const Port& port = view.port;
  const auto is_counted = [&findings](std::string_view name) {
    const auto matches = [name](const std::string& glob) { return glob_match(glob, std::string(name)); };
    return std::ranges::none_of(findings.options.thresholds.list(kIgnoredErrors), matches);
  };
  // A burst is held against what a whole window allows, however short the look.
  const Duration spacing = port.earlier ? port.counters.time - port.earlier->time : Duration();
  const Duration window = std::max(findings.duration(kErrorWindow), spacing);
  const double allowed = findings.number(kErrorsPerMinute) * to_seconds(window) / 60;
  const bool user_allows = findings.number(kErrorsPerMinute) > kErrorsPerMinute.fallback;
  RisenCounters risen(node, view, window);
  bool hardware = false;
  for (const auto& [name, rises] : view.past.rises) {
    const CommonCounter* counter = find_common_counter(name);
    if (counter == nullptr || counter->group != CounterGroup::error || !is_counted(name)) continue;
    const auto limit =
        hardware_limit(name, view.capacity_gbps.optional().value_or(0), std::max(to_seconds(window), 60.0));
    const double count = risen.add(name);
    hardware = hardware || (limit && count >= std::max(*limit, user_allows ? allowed : 0));
  }
  if (hardware)
    return risen.describe(
        failed("", kFewErrors, std::string(kCableRemedy) + " For PCIe errors, reseat the card."));
  if (risen.total() >= allowed)
    return risen.describe(
        warned("", kFewErrors, "Watch the port with `verbena top`, and check its peers and its switch."));
  Outcome outcome = judge_visibility(port.counters, port.earlier.has_value(), view.counters, is_counted);
  if (outcome.status == CheckStatus::pass && findings.options.keeps_passes)
    outcome.observed = risen.text() + outcome.observed;
  outcome.conclusive = view.past.watched >= window;
  return outcome;
}

void judge_link_errors(const NodeState& node, Findings& findings) {
  for (const PortView* view : node.active) findings.add(*view, judge_errors(node, *view, findings));
}

}  // namespace

Fault link_errors() {
  return {
      .id = "port.errors",
      .alarm = "error_rate",
      .thresholds = {kErrorsPerMinute, kErrorWindow, kIgnoredErrors},
      .title = "Links stay up, and have no more errors than a sound one",
      .symptom = "Flaps and retries",
      .rule =
          "The InfiniBand specification and IEEE 802.3 allow a link one wrong bit in 10^12, which is 24 a "
          "minute at 400 Gb/s. A port fails when its symbol, CRC, FEC or receive errors within `window` "
          "reach twice that, and 10 at least: chance takes a sound link so far in about one minute of "
          "100,000. It also fails at 3 retrains, integrity errors, overruns or non-fatal PCIe errors, since "
          "each of those is already a burst, and at one fatal PCIe error. It warns when all the counters of "
          "the [error group](metrics.md#the-counter-table) together rise by `per_minute`. Raising that "
          "raises the other limits with it, and `ignore` takes globs of counters to leave out. A counter at "
          "its maximum gives advice, and keeps an alarm that it raised.",
      .if_nothing = "no active port",
      .judge = judge_link_errors};
}

}  // namespace verbena::faults
