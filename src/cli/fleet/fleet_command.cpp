#include <algorithm>

#include "cli/fleet/agents.hpp"
#include "cli/fleet/present.hpp"
#include "cli/history/query_options.hpp"
#include "cli/read_config.hpp"
#include "gather/gather.hpp"

namespace verbena::fleet {
namespace {

Result<std::optional<std::string>> history_request(const Arguments& arguments) {
  const history::RangeText text = range_text(arguments);
  const auto job = arguments.text("--job");
  if (!job && !text.since && !text.until && !text.at) return std::nullopt;
  if (arguments.has("--window"))
    return invalid("--window is for comparing snapshots; a history has its own range");
  return history_parameters({text, job});
}

Result<GatherOptions> gather_options(const Arguments& arguments, const AgentConfig& agents) {
  GatherOptions options{.filter = given_filter(arguments), .job = arguments.text("--job")};
  VERBENA_ASSIGN(options.fetch, fetch_options(arguments, agents));
  VERBENA_ASSIGN(options.parallel, arguments.count("--parallel", options.parallel, 1, 1024));
  VERBENA_ASSIGN(options.window, arguments.duration("--window", {}));
  VERBENA_ASSIGN(options.history_query, history_request(arguments));
  VERBENA_ASSIGN(options.threshold, slow_threshold(arguments));
  return options;
}

Result<int> run_fleet(const Arguments& arguments) {
  VERBENA_ASSIGN(const Config config, read_config(arguments));
  VERBENA_ASSIGN(GatherOptions options, gather_options(arguments, config.agent));
  options.thresholds = config.alarms.thresholds;
  VERBENA_ASSIGN(const AgentDefaults defaults, agent_defaults(arguments, config.agent));
  VERBENA_ASSIGN(const std::vector<Input> inputs, list_inputs(arguments.all("NODE"), defaults));
  const Report report = gather(inputs, options);
  if (report.job && options.job) {
    const auto& names = report.job->full_names;
    VERBENA_TRY(check_job_is_unambiguous(*options.job, {names.begin(), names.end()}));
  }
  VERBENA_ASSIGN(const int status, present(report, arguments));
  if (report.comparison || report.job || !report.links.empty()) return status;
  const Problem& first = report.unreachable.front();
  return fail(std::ranges::any_of(inputs, &Input::is_agent) ? Cause::failed : Cause::invalid_input,
              "nothing could be read: " + first.subject + ": " + first.message);
}

}  // namespace
}  // namespace verbena::fleet

namespace verbena {

Command fleet_command() {
  const std::vector<Option> first{
      {.name = "NODE",
       .help = "A file, a folder of files, an agent's URL, or agents as a hostlist: gpu[001-128]",
       .repeatable = true,
       .required = true},
      {"--job", "JOB",
       "Find this job in the agents' history, tell what it met, and rank its rails: 4242, slurm:4242, "
       "NAMESPACE/POD, pod:UID"}};
  const std::vector<Option> agents{
      {"--window", "DURATION", "Ask each agent twice, this far apart, to see errors that rise slowly"},
      {"--config", "FILE", "Take the token, the port and whether to use TLS from the agents' TOML file"},
      {"--parallel", "N", "How many agents to ask at a time (default 64)"}};
  return {
      .name = "fleet",
      .summary = "Find the node that differs, or the link that is slow",
      .description =
          "Compares snapshots and names what differs from the majority. With --job or a range of time it "
          "reads the agents' history instead, says which end is to blame for what the job met, and ranks the "
          "rails. Given a file from `verbena pairwise`, it says whether slow "
          "results belong to a node, a rail or one pair. What cannot be read is listed, and does not stop "
          "it.",
      .options =
          first + range_option_list() + fleet::agent_option_list() + agents + fleet::report_option_list(),
      .examples = {{"verbena fleet snapshots/", "Compare saved snapshots"},
                   {"verbena fleet 'gpu[001-128]' --token-file token", "Compare running agents"},
                   {"verbena fleet 'gpu[001-128]' --token-file token --job 4242 --since 30m",
                    "Which rail slows a job?"},
                   {"verbena fleet links.json --html links.html", "Draw a pairwise test"}},
      .run = fleet::run_fleet};
}

}  // namespace verbena
