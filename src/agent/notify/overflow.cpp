#include "agent/notify/overflow.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

namespace verbena {
namespace {

using EventList = std::vector<const QueuedEvent*>;

// Events that a later one of the same alarm makes out of date, those to drop first.
EventList superseded_events(const std::map<std::string, EventList>& by_alarm) {
  struct Candidate {
    std::size_t alarm_events = 0;  // that are left when its turn comes
    const QueuedEvent* queued = nullptr;
  };
  std::vector<Candidate> candidates;
  for (const auto& [id, events] : by_alarm) {
    EventList earlier(events.begin(), events.end() - 1);
    std::ranges::stable_partition(
        earlier, [](const QueuedEvent* each) { return each->event.change == AlarmChange::repeated; });
    std::size_t left = events.size();
    for (const QueuedEvent* each : earlier) candidates.push_back({left--, each});
  }
  std::ranges::sort(candidates, [](const Candidate& a, const Candidate& b) {
    return std::tie(b.alarm_events, a.queued->sequence) < std::tie(a.alarm_events, b.queued->sequence);
  });
  EventList ordered;
  for (const Candidate& candidate : candidates) ordered.push_back(candidate.queued);
  return ordered;
}

EventList surplus_endings(const std::map<std::string, EventList>& by_alarm, std::size_t most,
                          std::uint64_t furthest_taken) {
  EventList endings;
  for (const auto& [id, events] : by_alarm) {
    if (events.back()->event.change == AlarmChange::resolved) endings.push_back(events.back());
  }
  std::ranges::sort(endings, std::greater(), [furthest_taken](const QueuedEvent* each) {
    return std::tuple(each->sequence <= furthest_taken, each->event.alarm.since, each->sequence);
  });
  endings.resize(endings.size() - std::min(endings.size(), most));
  return endings;
}

}  // namespace

std::vector<std::uint64_t> overflow_of(const std::vector<QueuedEvent>& queue, std::size_t most,
                                       std::uint64_t furthest_taken) {
  if (queue.size() <= most) return {};
  std::map<std::string, EventList> by_alarm;
  for (const QueuedEvent& queued : queue) by_alarm[queued.event.alarm.id()].push_back(&queued);
  EventList dropped = superseded_events(by_alarm);
  std::ranges::copy(surplus_endings(by_alarm, most, furthest_taken), std::back_inserter(dropped));
  dropped.resize(std::min(dropped.size(), queue.size() - most));
  std::vector<std::uint64_t> sequences;
  for (const QueuedEvent* each : dropped) sequences.push_back(each->sequence);
  std::ranges::sort(sequences);
  return sequences;
}

}  // namespace verbena
