#include <cstdlib>

#include "cli/history/query_options.hpp"
#include "cli/output.hpp"
#include "cli/read_config.hpp"
#include "render/history/report.hpp"
#include "store/history/read_report.hpp"
#include "store/history/writer.hpp"

namespace verbena {
namespace {

Result<std::string> history_file(const Arguments& arguments) {
  VERBENA_ASSIGN(const Config config, read_config(arguments));
  if (const auto file = arguments.text("--file")) {
    if (arguments.has("--state-dir")) return invalid("give --file or --state-dir, not both");
    return *file;
  }
  const char* from_systemd = std::getenv("STATE_DIRECTORY");
  const std::string usual = from_systemd != nullptr ? from_systemd : "/var/lib/verbena";
  return history::history_path(
      arguments.text("--state-dir")
          .value_or(config.agent.state_dir.empty() ? usual : config.agent.state_dir));
}

Result<std::string> history_format(const Arguments& arguments) {
  std::string format = arguments.text("--format").value_or("");
  for (const std::string flag : {"json", "csv"}) {
    if (!arguments.has("--" + flag)) continue;
    if (!format.empty() && format != flag) return invalid("give one of --json, --csv and --format");
    format = flag;
  }
  return format;
}

Result<history::Query> history_query(const Arguments& arguments) {
  VERBENA_ASSIGN(history::Query query, history::parse_range(range_text(arguments), wall_now(), "--"));
  query.job = arguments.text("--job");
  query.filter = given_filter(arguments);
  if (arguments.has("--step")) {
    VERBENA_ASSIGN(query.step, arguments.duration("--step", {}));
  }
  return query;
}

Result<int> run_history(const Arguments& arguments) {
  VERBENA_ASSIGN(const std::string format, history_format(arguments));
  VERBENA_ASSIGN(const history::Query query, history_query(arguments));
  VERBENA_ASSIGN(const std::string path, history_file(arguments));
  const auto report = history::read_report(path, query);
  if (!report) {
    const Error& error = report.error();
    if (error.cause == Cause::timed_out) return fail(error);
    return invalid(error.message +
                   (error.cause == Cause::gone ? "; `verbena agent --state-dir DIR` records a history" : ""));
  }
  if (query.job) VERBENA_TRY(check_job_is_unambiguous(*query.job, report->wanted_jobs));
  if (format == "csv") {
    print_result(history::render_csv(*report));
    for (const Problem& problem : report->problems) print_message(problem.subject + ": " + problem.message);
  } else {
    print_result(format == "json" ? history::render_json(*report)
                                  : history::render_text(*report, stdout_style()));
  }
  return kExitOk;
}

}  // namespace

Command history_command() {
  const std::vector<Option> others{
      {"--job", "JOB",
       "Only the time in which this job held resources: 4242, slurm:4242, NAMESPACE/POD, pod:UID"},
      {"--step", "DURATION", "List each port's figures in steps of this length; 0 for as recorded"},
      {"--state-dir", "DIR", "The agent's state folder (default /var/lib/verbena)"},
      {"--file", "FILE", "Read this file: a copy of history.db, or one that was kept as damaged"},
      {"--config", "FILE", "Take the state folder from the agent's TOML file"},
      json_option(),
      {"--csv", "", "Write CSV: the timeline, or with --step the figures"},
      {"--format", "FORMAT", "How to write the answer", {"table", "json", "csv"}}};
  return {
      .name = "history",
      .summary = "Show what happened, and which jobs were there",
      .description =
          "Reads what the agent recorded in its state folder, whether or not it still runs: alarms, changes "
          "of "
          "state, jobs that came and went, and each port's peaks and means.",
      .options = range_option_list() + narrowing_option_list() + others,
      .examples = {{"verbena history --since 1h", "The last hour's timeline"},
                   {"verbena history --at 03:12", "What happened at 03:12, and whose job was it?"},
                   {"verbena history --job 4242 --since 2d --step 1m --csv", "A job's figures, for a plot"}},
      .run = run_history};
}

}  // namespace verbena
