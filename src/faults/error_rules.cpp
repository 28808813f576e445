#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "derive/counters.hpp"
#include "faults/rules.hpp"
#include "model/trials.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kNoNewErrors = "no new errors";
constexpr const char* kCableRemedy =
    "Reseat or replace the cable and transceivers, and see the switch port's counters.";

// These point at this node's own link or slot. Other errors can come from a peer, a job or congestion.
bool is_hardware_fault(std::string_view counter) {
  static constexpr std::array<std::string_view, 11> kFaults{
      "link_downed",     "symbol_errors",     "link_error_recoveries",    "link_integrity_errors",
      "buffer_overruns", "receive_errors",    "fec_uncorrectable_blocks", "fcs_errors",
      "icrc_errors",     "pcie_fatal_errors", "pcie_nonfatal_errors"};
  return std::ranges::count(kFaults, counter) > 0;
}

struct ErrorTally {
  std::vector<std::string> risen;
  std::vector<std::string> saturated;
  bool hardware = false;
  bool compared = false;
  unsigned not_offered = 0;  // counters that are there, but that the hardware does not fill
  std::optional<Error> unread;
};

ErrorTally tally_errors(const CounterSample& now, const CounterSample* earlier) {
  ErrorTally tally;
  if (!now.failures.empty()) tally.unread = now.failures.front();
  const PortCounters counters(now, earlier);
  for (const CommonTrend& trend : counters.all()) {
    if (trend.counter->group != CounterGroup::error && trend.counter->name != "link_downed") continue;
    if (trend.saturated) tally.saturated.push_back(trend.label());
    if (earlier != nullptr && !trend.saturated && trend.change.failed()) tally.unread = trend.change.error();
    tally.compared = tally.compared || trend.change.known();
    if (!trend.total && trend.total.error().cause == Cause::unsupported) ++tally.not_offered;
    const std::uint64_t rise = least_rise(trend, earlier);
    if (rise == 0) continue;
    tally.risen.push_back(fmt::format("{} +{}{}", trend.label(), rise, trend.saturated ? " or more" : ""));
    tally.hardware = tally.hardware || is_hardware_fault(trend.counter->name);
  }
  return tally;
}

std::string window_text(const CounterSample& now, const CounterSample& earlier) {
  return fmt::format("{:.1f} s", to_seconds(now.time - earlier.time));
}

Outcome judge_samples(const CounterSample& now, const CounterSample* earlier) {
  const ErrorTally tally = tally_errors(now, earlier);
  if (!tally.risen.empty()) {
    const std::string observed = join(tally.risen, ", ") + " in " + window_text(now, *earlier);
    if (tally.hardware) return failed(observed, kNoNewErrors, kCableRemedy);
    return warned(observed, kNoNewErrors,
                  "Watch the port with `verbena top`, and check its peers and switch.");
  }
  if (!tally.saturated.empty()) {
    return warned(join(tally.saturated, ", ") + " at the maximum, so new errors do not show", kNoNewErrors,
                  "Find the cause, then clear the counters with `perfquery -R`.");
  }
  if (tally.unread && earlier != nullptr) return unread(*tally.unread, "every error counter", kNoNewErrors);
  if (earlier == nullptr) return skipped("one sample only; --window takes two");
  if (!tally.compared) return skipped("the port has no error counters");
  const std::string proviso =
      tally.not_offered == 0
          ? ""
          : fmt::format(", but the port does not fill {} of its counters", tally.not_offered);
  return passed("none in " + window_text(now, *earlier) + proviso, kNoNewErrors);
}

Outcome no_history(std::string why) {
  return {CheckStatus::unknown, std::move(why), kNoNewErrors,
          "See that `verbena agent --state-dir DIR` runs, and that this user may read DIR.", true};
}

// One drop may be maintenance. More is a link that flaps.
Outcome with_history(Outcome outcome, const Reading<RecentTrouble>& history, const std::string& port) {
  if (outcome.status == CheckStatus::fail || (!history && history.error() == Error{})) return outcome;
  if (!history) return no_history(history.error().text());
  const std::string span = " in the last " + format_duration(history->span);
  const auto found = history->ports.find(port);
  if (found == history->ports.end()) {
    return no_history("the history has nothing on it" + span);
  }
  const auto [drops, errors, recorded] = found->second;
  if (drops > 1)
    return failed(fmt::format("the link went down {} times{}", drops, span), kNoNewErrors, kCableRemedy);
  if (drops == 1 || errors >= 0.5) {
    return warned(
        drops == 1 ? "the link went down once" + span : fmt::format("{:.0f} errors{}", errors, span),
        kNoNewErrors, "See when with `verbena history`.");
  }
  if (outcome.status != CheckStatus::pass && outcome.status != CheckStatus::skip) return outcome;
  if (recorded >= history->span / 2) return passed("none" + span, kNoNewErrors);
  return warned(fmt::format("none{}, of which the history holds only {}", span,
                            format_duration(std::chrono::ceil<std::chrono::seconds>(recorded))),
                kNoNewErrors, "Keep the agent running, or give a shorter --history.");
}

bool has_dropped(const Port& port) {
  const Reading<std::uint64_t> drops = PortCounters(port).get("link_downed").change;
  return drops && *drops > 0;
}

Outcome judge_soak_errors(const SoakTrial& soak) {
  if (!soak.before || !soak.after)
    return undecided(soak.before ? soak.after.error() : soak.before.error(), kNoNewErrors);
  Outcome outcome = judge_samples(*soak.after, &*soak.before);
  if (!tally_errors(*soak.after, &*soak.before).risen.empty()) outcome.status = CheckStatus::fail;
  return outcome;
}

}  // namespace

void port_errors(const Scope& scope, Report& report) {
  const auto judge = [&](const PortView& view) {
    const Port& port = view.port;
    const Outcome outcome = judge_samples(port.counters, port.earlier ? &*port.earlier : nullptr);
    report.add(view, with_history(outcome, scope.settings.history, view.name));
  };
  for (const PortView* view : scope.active_with_npus()) judge(*view);
  // Such a port was in use when the window began, however unused it looks now.
  for (const PortView& view : scope.ports) {
    if (scope.wants(view) && !view.port.state.is(PortState::active) && has_dropped(view.port)) judge(view);
  }
  report.if_empty("no active port");
}

void soak_errors(const Scope& scope, Report& report) {
  const Trials& trials = *scope.settings.trials;
  for (const PortView* view : scope.in_use) {
    if (trials.soaks.contains(view->name)) report.add(*view, judge_soak_errors(trials.soaks.at(view->name)));
  }
  report.if_empty(trials.soaked ? "no port could be loaded" : "no --soak was given");
}

}  // namespace verbena::checks
