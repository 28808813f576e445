#include <algorithm>
#include <mutex>

#include "agent/history/background_writer.hpp"
#include "agent/sink.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "config/config.hpp"
#include "history/addresses.hpp"
#include "history/jobs.hpp"
#include "history/recorder.hpp"
#include "model/job.hpp"
#include "render/history/report.hpp"
#include "store/history/read_report.hpp"
#include "store/history/writer.hpp"

namespace verbena::history {
namespace {

// Bounds the memory that a request can make the agent take.
constexpr std::size_t kMaxServedRows = 10'000;

Result<> check_parameters(const HttpRequest& request) {
  const std::vector<std::string> known{"since", "until", "at", "job", "device", "exclude", "step", "format"};
  for (const auto& [name, value] : request.query) {
    if (std::ranges::count(known, name) == 0) {
      return invalid("unknown parameter " + quoted_text(name) + "; there are " + join(known, ", "));
    }
    if (name == "format" && value != "json" && value != "csv") return invalid("format: must be json or csv");
  }
  return {};
}

Result<Query> request_query(const HttpRequest& request) {
  VERBENA_TRY(check_parameters(request));
  const auto parameter = [&request](std::string_view name) -> std::optional<std::string> {
    const auto found = request.query.find(name);
    return found == request.query.end() ? std::nullopt : std::optional(found->second);
  };
  VERBENA_ASSIGN(Query query,
                 parse_range({parameter("since"), parameter("until"), parameter("at")}, wall_now(), ""));
  query.job = parameter("job");
  query.max_rows = kMaxServedRows;
  if (const auto glob = parameter("device")) query.filter.include = {*glob};
  if (const auto glob = parameter("exclude")) query.filter.exclude = {*glob};
  if (const auto text = parameter("step")) {
    const auto step = parse_duration(*text);
    if (!step) return fail(step.error().within("step"));
    query.step = *step;
  }
  return query;
}

Event alarm_event(const AlarmEvent& change) {
  const Alarm& alarm = change.alarm;
  Event event{change.time,  "alarm", alarm.device, alarm.port, alarm.rule, std::string(change.state()),
              alarm.summary};
  if (change.change == AlarmChange::repeated) event.message += " (since " + format_time(alarm.since) + ")";
  if (change.change == AlarmChange::resolved) {
    const auto lasted = std::chrono::round<std::chrono::seconds>(change.time - alarm.since);
    event.message = "after " + format_duration(std::max<Duration>(lasted, {})) + " of: " + alarm.summary;
  }
  if (alarm.owner && alarm.owner->job) event.jobs = {{with_pod_name(*alarm.owner->job, alarm.owner->pod)}};
  return event;
}

class HistorySink final : public Sink {
 public:
  HistorySink(const std::string& path, const Settings& settings, Log log)
      : path_(path), period_(settings.period), writer_(path, settings, std::move(log)) {}

  void update(const Round& round) override {
    const Snapshot& snapshot = *round.snapshot;
    if (!period_end_) begin(snapshot);
    if (const auto step = recorder_.clock_step(snapshot)) follow_clock(snapshot, *step);
    recorder_.observe(*round.node, jobs_.of(snapshot));
    for (const AlarmEvent& change : round.events) recorder_.note(alarm_event(change));
    // A round that comes a little early must not stretch the period by a whole interval.
    if (snapshot.monotonic + period_ / 20 >= *period_end_) {
      recorder_.close_periods();
      period_end_ = snapshot.monotonic + period_;
    }
    writer_.add(recorder_.take());
    const std::scoped_lock lock(host_mutex_);
    if (snapshot.host.hostname) host_ = *snapshot.host.hostname;
    node_ = round.node;
  }

  void add_metrics(MetricWriter& metrics) const override { add_history_metrics(metrics, writer_.health()); }

  std::optional<HttpReply> serve(const HttpRequest& request) override {
    if (request.path != "/api/history") return std::nullopt;
    const auto query = request_query(request);
    if (!query) return error_reply(400, query.error().text());
    auto report = read_report(path_, *query);
    if (report ? std::ranges::count(report->problems, kFileProblem, &Problem::subject) > 0
               : report.error().cause == Cause::malformed) {
      writer_.suspect_damage();
    }
    if (!report) return error_reply(503, report.error().text());
    describe_host(*report);
    const auto format = request.query.find("format");
    if (format == request.query.end() || format->second == "json")
      return HttpReply{.body = render_json(*report)};
    return HttpReply{.content_type = "text/csv; charset=utf-8", .body = render_csv(*report)};
  }

  void stop(MonoTime deadline) override {
    if (period_end_) {
      recorder_.close_periods();
      recorder_.note({wall_now(), "agent", {}, {}, "agent", "stopped", "recording ends"});
      writer_.add(recorder_.take());
    }
    writer_.stop(deadline);
  }

 private:
  void begin(const Snapshot& snapshot) {
    period_end_ = snapshot.monotonic + period_;
    std::string message = "recording begins; verbena " + std::string(program_version());
    if (const auto& uptime = snapshot.host.uptime) {
      message +=
          "; the node has been up for " + format_duration(std::chrono::floor<std::chrono::seconds>(*uptime));
    }
    recorder_.note({snapshot.time, "agent", {}, {}, "agent", "started", message});
  }

  void follow_clock(const Snapshot& snapshot, Duration step) {
    recorder_.close_periods();
    writer_.add(recorder_.take(), step);
    const auto size = std::chrono::round<std::chrono::seconds>(std::chrono::abs(step));
    const std::string way = step > Duration::zero() ? "forward" : "back";
    recorder_.note(
        {snapshot.time, "clock", {}, {}, "clock", "stepped", way + " by " + format_duration(size)});
  }

  void describe_host(Report& report) {
    const std::scoped_lock lock(host_mutex_);
    report.host = host_;
    if (!node_) return;
    report.off_fabric_ports = off_fabric_ports(*node_);
    report.addresses = port_addresses(node_->snapshot);
  }

  const std::string path_;
  const Duration period_;
  BackgroundWriter writer_;
  Recorder recorder_;
  JobFinder jobs_;
  std::optional<MonoTime> period_end_;
  std::mutex host_mutex_;
  std::string host_;
  std::shared_ptr<const NodeState> node_;  // the latest
};

}  // namespace
}  // namespace verbena::history

namespace verbena {

Result<std::unique_ptr<Sink>> make_history_sink(const SinkContext& context) {
  const Config& config = context.config;
  if (!config.history.enabled || config.agent.state_dir.empty()) return nullptr;
  return std::make_unique<history::HistorySink>(history::history_path(config.agent.state_dir), config.history,
                                                context.log);
}

}  // namespace verbena
