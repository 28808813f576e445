#include "alarms/source_rule.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "alarms/roster.hpp"

namespace verbena {
namespace {

// What a kernel lacks, or this user may not read, is no fault of the node.
bool is_failing(const SourceStatus& source) {
  if (!source.error) return false;
  const Cause cause = source.error->cause;
  return cause == Cause::failed || cause == Cause::malformed || cause == Cause::timed_out;
}

bool is_no_longer_asked(const Alarm& alarm, const Snapshot& snapshot) {
  return is_first_read_over(snapshot) &&
         (alarm.device_key.empty() || find_present_device(snapshot, alarm.device_key) != nullptr) &&
         std::ranges::none_of(snapshot.sources, [&](const SourceStatus& source) {
           return source.name == alarm.detail && source.device == alarm.device;
         });
}

}  // namespace

void SourceRule::judge(const Snapshot& snapshot, const AlarmSettings& settings, Docket& docket) {
  decltype(failures_before_) still_failing;
  for (const SourceStatus& source : snapshot.sources) {
    const Device* device = source.device.empty() ? nullptr : snapshot.find_device(source.device);
    if (device == nullptr && !source.device.empty()) continue;
    const AlarmPlace place{
        device != nullptr ? device->key : std::string_view(), source.device, {}, source.name};
    if (!source.stuck && !is_failing(source)) {
      if (source.last_success || source.error) docket.fine(AlarmRule::source_stuck, place);
      continue;
    }
    const auto& [name, before] =
        *failures_before_
             .try_emplace({source.name, source.device}, std::max<std::uint64_t>(source.failures, 1) - 1)
             .first;
    still_failing.emplace(name, before);
    const std::string reason = source.error ? ": " + source.error->text() : "";
    // A tool that is killed at its deadline frees its lane, and is no less stuck for that.
    if (source.stuck || source.error->cause == Cause::timed_out) {
      docket.bad(AlarmRule::source_stuck, place,
                 fmt::format("the {} source is stuck{}", source.name, reason));
    } else if (source.failures >= before + settings.source_failures) {
      docket.bad(AlarmRule::source_stuck, place,
                 fmt::format("the {} source keeps failing{}", source.name, reason));
    }
  }
  failures_before_ = std::move(still_failing);
  docket.fine_where(AlarmRule::source_stuck,
                    [&](const Alarm& alarm) { return is_no_longer_asked(alarm, snapshot); });
}

}  // namespace verbena
