#include "explain/timing.hpp"

#include <algorithm>

#include "model/job.hpp"

namespace verbena::explain {
namespace {

using namespace std::chrono_literals;

// A queue pair gives up two minutes after its last answer at NCCL_IB_TIMEOUT=22, and sooner by default.
constexpr Duration kLongestRetry = 2min + 30s;
constexpr Duration kClockSlack = 1min;
constexpr Duration kSurroundings = 10min;

// The zone of times that name none. It is the reader's, unless the time at which the file was written says
// otherwise: containers keep UTC, and no line is written before its time.
Duration zone_of(const LogFile& file, WallTime last_stamp) {
  if (!file.written) return file.utc_offset;
  const Duration ahead = last_stamp - *file.written;
  for (const Duration zone : {file.utc_offset, Duration()}) {
    if (ahead - zone <= 5min && ahead - zone >= -45min) return zone;
  }
  if (ahead - file.utc_offset <= 5min || ahead > 15h) return file.utc_offset;
  return ahead <= 5min ? Duration() : std::chrono::ceil<std::chrono::hours>(ahead - 5min);
}

FailureTime within(Span span, std::optional<WallTime> job_start) {
  if (job_start) span.since = std::clamp(*job_start, span.since, span.until);
  const WallTime since = std::clamp(job_start.value_or(WallTime()), span.since - kSurroundings, span.since);
  return {.span = span, .job_start = job_start, .surroundings = {since, span.until + kSurroundings / 2}};
}

}  // namespace

std::vector<EventTime> event_times(const JobLog& log) {
  std::optional<WallTime> dated;
  for (const LogEvent& event : log.events) {
    if (event.time && event.time->has_year) dated = std::max(dated, std::optional(event.time->value));
  }
  std::vector<EventTime> times(log.events.size());
  std::vector<std::optional<WallTime>> last_stamps(log.files.size());
  for (std::size_t i = 0; i < times.size(); ++i) {
    const LogEvent& event = log.events[i];
    if (!event.time) continue;
    const auto latest = dated ? dated : log.files[event.file].written;
    if (event.time->has_year) times[i].time = event.time->value;
    if (!event.time->has_year && latest) times[i].time = with_year(event.time->value, *latest + 48h);
    if (!event.time->has_zone) last_stamps[event.file] = std::max(last_stamps[event.file], times[i].time);
  }
  std::vector<std::optional<WallTime>> next(log.files.size());
  for (std::size_t i = times.size(); i-- > 0;) {
    const LogEvent& event = log.events[i];
    const LogFile& file = log.files[event.file];
    std::optional<WallTime>& time = times[i].time;
    if (time && !event.time->has_zone) *time -= zone_of(file, *last_stamps[event.file]);
    if (time) next[event.file] = time;
    times[i].latest = next[event.file] ? next[event.file] : file.written;
  }
  return times;
}

Nearness FailureTime::nearness(WallTime since, WallTime until) const {
  if (job_start && until < *job_start) return Nearness::far;
  if (since <= span.until + kClockSlack && until >= span.since - (is_exact ? kLongestRetry : Duration()))
    return Nearness::close;
  return since <= surroundings.until && until >= surroundings.since ? Nearness::around : Nearness::far;
}

bool FailureTime::is_recent(WallTime read) const {
  return read >= span.since - kClockSlack && read <= span.until + 15min;
}

std::optional<FailureTime> failure_time(const Inquiry& inquiry, const std::vector<EventTime>& times) {
  const JobLog& log = inquiry.log;
  const auto job_start = inquiry.span ? std::optional(inquiry.span->since) : std::nullopt;
  const auto earliest = [&](const auto& counts) {
    std::optional<WallTime> first;
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (times[i].time && !log.events[i].is_outlived && counts(log.events[i].symptom))
        first = std::min(first.value_or(WallTime::max()), *times[i].time);
    }
    return first;
  };
  if (auto first =
          earliest([](Symptom one) { return is_on_wire(one) || is_refusal(one) || is_death(one); })) {
    // An exception so long before was caught.
    const auto hard = earliest([](Symptom one) {
      return is_on_wire(one) || is_refusal(one) || (is_death(one) && one != Symptom::exception);
    });
    if (hard && *hard - *first > kLongestHang) first = hard;
    FailureTime exact = within({*first, *first}, job_start);
    exact.is_exact = true;
    return exact;
  }
  if (const auto first = earliest([](Symptom one) { return is_follow_on(one) || one == Symptom::port_fell; }))
    return within({*first - kLongestHang, *first}, job_start);
  if (inquiry.span) {
    FailureTime end = within({inquiry.span->until - kLongestHang, inquiry.span->until}, job_start);
    end.surroundings.since = inquiry.span->since;
    return end;
  }
  const auto last = std::ranges::max_element(log.files, {}, &LogFile::written);
  if (last == log.files.end() || !last->written) return {};
  // A copy is made and written at once, and so does not tell when the job began.
  const bool grew = last->created && *last->written - *last->created > 1s;
  FailureTime guess =
      within({*last->written - kLongestHang, *last->written}, grew ? last->created : std::nullopt);
  guess.is_from_file = true;
  return guess;
}

std::optional<Span> span_of_job(const history::Report& report, const std::string& job) {
  std::optional<Span> span;
  const auto widen = [&](const history::Jobs& jobs, WallTime since, WallTime until) {
    const auto is_it = [&job](const std::string& one) { return job_matches(job, one); };
    if (!jobs || (report.query.job != job && std::ranges::none_of(*jobs, is_it))) return;
    span = span ? span->with({since, until}) : Span{since, until};
  };
  for (const history::Event& event : report.timeline) {
    if (event.kind == "job" || event.kind == "tcp") widen(event.jobs, event.time, event.time);
  }
  // Its coming or going may lie outside the report.
  const auto has = [&report](std::string_view state) {
    return std::ranges::count(report.timeline, state, &history::Event::state) > 0;
  };
  for (const history::Period& port : report.ports) {
    widen(port.jobs, has("arrived") && span ? span->since : port.start(),
          has("left") && span ? span->until : port.end);
  }
  return span;
}

std::optional<Span> span_to_ask(const Inquiry& inquiry) {
  const auto failure = failure_time(inquiry, event_times(inquiry.log));
  return failure ? std::optional(failure->surroundings) : std::nullopt;
}

}  // namespace verbena::explain
