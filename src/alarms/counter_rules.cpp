#include <fmt/core.h>

#include <algorithm>

#include "alarms/port_rules.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace verbena {
namespace {

bool is_watched_error(const CommonTrend& trend, const AlarmSettings& settings) {
  return trend.counter->group == CounterGroup::error &&
         std::ranges::none_of(settings.ignored_errors, [&](const std::string& pattern) {
           return glob_match(pattern, std::string(trend.counter->name));
         });
}

std::string describe_errors(std::vector<std::pair<double, std::string>> counts, Duration window) {
  constexpr std::size_t kMostNamed = 3;
  std::ranges::sort(counts, std::greater());
  counts.resize(std::min(counts.size(), kMostNamed));
  std::vector<std::string> parts;
  for (const auto& [count, label] : counts) parts.push_back(fmt::format("{} +{:.0f}", label, count));
  return fmt::format("errors are rising: {} in {}", join(parts, ", "), format_duration(window));
}

void judge_pause_frames(const PortCase& at) {
  bool any_known = false;
  bool any_failed = false;
  for (const char* name : {"transmit_pause_frames", "receive_pause_frames", "transmit_link_pause_frames",
                           "receive_link_pause_frames"}) {
    const Reading<double> rate = at.counters.get(name).per_second;
    if (rate && *rate >= at.settings.pause_frames_per_second) {
      at.docket.bad(AlarmRule::pause_storm, at.place(),
                    fmt::format("{} rises by {} a second", name, format_count(*rate)));
      return;
    }
    any_known = any_known || rate.known();
    any_failed = any_failed || rate.failed();
  }
  if (any_known && !any_failed) at.docket.fine(AlarmRule::pause_storm, at.place());
}

}  // namespace

void ErrorRule::count(const PortCase& at) {
  bool any_known = false;
  std::size_t risen_known = 0;
  for (const CommonTrend& trend : at.counters.all()) {
    if (!is_watched_error(trend, at.settings)) continue;
    const std::uint64_t rise = least_rise(trend, at.port.earlier ? &*at.port.earlier : nullptr);
    if (rise > 0 && !at.docket.quiet()) {
      risen_[trend.label()].add(at.now, static_cast<double>(rise), at.settings.error_window);
    }
    if (!trend.change) continue;
    any_known = true;
    if (!risen_.empty() && risen_.contains(trend.label())) ++risen_known;
  }
  if (!any_known || risen_known < risen_.size()) {
    watched_since_.reset();
  } else if (!watched_since_) {
    watched_since_ = at.now;
  }
}

// What had risen is kept with the alarm, and so outlives a restart or the device's absence.
void ErrorRule::recall(const PortCase& at) {
  if (const auto* evidence = at.docket.evidence(AlarmRule::error_rate, at.place())) {
    for (const std::string& label : *evidence) risen_.try_emplace(label);
  }
  std::erase_if(risen_, [&](const auto& entry) {
    return std::ranges::any_of(at.settings.ignored_errors,
                               [&](const std::string& pattern) { return glob_match(pattern, entry.first); });
  });
}

void ErrorRule::judge(const PortCase& at) {
  recall(at);
  if (at.fresh) count(at);
  if (at.device.failure) watched_since_.reset();

  // A window shorter than the time between samples would take their whole rise for its own.
  const Duration spacing = at.port.earlier ? at.port.counters.time - at.port.earlier->time : Duration();
  const Duration window = std::max(at.settings.error_window, spacing);
  double total = 0;
  std::vector<std::pair<double, std::string>> counts;
  for (auto& [label, sum] : risen_) {
    const double count = sum.sum(at.now, window);
    total += count;
    if (count > 0) counts.emplace_back(count, label);
  }
  if (total >= at.settings.errors_per_minute * to_seconds(window) / 60) {
    at.docket.bad(AlarmRule::error_rate, at.place(), describe_errors(std::move(counts), window));
  } else if (watched_since_ && at.now - *watched_since_ >= window) {
    at.docket.fine(AlarmRule::error_rate, at.place());
  }
  if (auto* evidence = at.docket.evidence(AlarmRule::error_rate, at.place())) {
    evidence->clear();
    for (const auto& [label, sum] : risen_) evidence->push_back(label);
  } else if (total == 0) {
    risen_.clear();
  }
}

void judge_pause(const PortCase& at) {
  const Reading<double> share = at.counters.pause_share();
  if (!share) {
    if (share.error().cause == Cause::unsupported) judge_pause_frames(at);
  } else if (*share >= at.settings.pause_share) {
    at.docket.bad(AlarmRule::pause_storm, at.place(),
                  fmt::format("the port is paused {:.0f}% of the time", *share * 100));
  } else {
    at.docket.fine(AlarmRule::pause_storm, at.place());
  }
}

}  // namespace verbena
