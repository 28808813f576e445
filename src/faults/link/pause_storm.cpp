#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

constexpr Threshold kPauseShare{"pause_storm", "share", Threshold::fraction, 0.5};
constexpr Threshold kPauseFrames{"pause_storm", "frames_per_second", Threshold::rate, 10'000};

Outcome judge_pauses(const PortCounters& counters, const Findings& findings) {
  constexpr const char* kExpected = "a port that is seldom paused";
  const auto storm = [](std::string observed) {
    return warned(std::move(observed), kExpected,
                  "A port that sends pauses cannot drain its buffers: check its PCIe link and the receiving "
                  "job. One that receives them is held up by the fabric: check ECN and the switch's PFC "
                  "watchdog.") |
           Blame::network;
  };
  const Reading<double> share = counters.pause_share();
  if (share) {
    std::string observed = fmt::format("paused {:.0f}% of the time", *share * 100);
    return *share >= findings.number(kPauseShare) ? storm(std::move(observed))
                                                  : passed(std::move(observed), kExpected);
  }
  if (share.error().cause != Cause::unsupported) return unread(share.error(), "two samples", kExpected);
  std::optional<Outcome> outcome;
  for (const char* name : {"transmit_pause_frames", "receive_pause_frames", "transmit_link_pause_frames",
                           "receive_link_pause_frames"}) {
    const Reading<double> rate = counters.get(name).per_second;
    if (rate && *rate >= findings.number(kPauseFrames))
      return storm(fmt::format("{} rises by {} a second", name, format_count(*rate)));
    if (rate && !outcome) outcome = passed("few pause frames", kExpected);
    if (rate.failed()) outcome = undecided(rate.error(), kExpected);
  }
  return outcome ? *outcome : unread({}, "pauses", kExpected);
}

void judge_pause_storm(const NodeState& node, Findings& findings) {
  for (const PortView* view : node.active) {
    if (!view->is_infiniband()) findings.add(*view, judge_pauses(view->counters, findings));
  }
}

}  // namespace

Fault pause_storm() {
  return {.id = "port.pause",
          .alarm = "pause_storm",
          .timing = {.fire_after = std::chrono::seconds(30), .clear_after = std::chrono::seconds(30)},
          .thresholds = {kPauseShare, kPauseFrames},
          .title = "No port is in a pause storm",
          .symptom = "Every job on the fabric stalls",
          .rule =
              "A port warns when a priority is paused for `share` of the time or, where the driver counts no "
              "time, gets `frames_per_second`.",
          .if_nothing = "no active Ethernet port",
          .judge = judge_pause_storm};
}

}  // namespace verbena::faults
