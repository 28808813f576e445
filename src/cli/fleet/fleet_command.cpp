#include <algorithm>

#include "base/units.hpp"
#include "cli/fleet/present.hpp"
#include "cli/history/query_options.hpp"
#include "cli/read_config.hpp"
#include "gather/gather.hpp"
#include "http/addresses.hpp"
#include "http/messages.hpp"
#include "http/token.hpp"
#include "os/files.hpp"

namespace verbena::fleet {
namespace {

Result<FetchOptions> fetch_options(const Arguments& arguments, const AgentConfig& agents) {
  FetchOptions options;
  VERBENA_ASSIGN(options.timeout, positive_duration(arguments, "--timeout", options.timeout));
  if (const auto path = arguments.text("--token-file").value_or(agents.token_file); !path.empty()) {
    VERBENA_ASSIGN(options.token, read_token_file(path));
  }
  if (const auto path = arguments.text("--ca-file")) {
    VERBENA_TRY(read_input_file(*path, 16 * kMiB));
    options.ca_file = *path;
  }
  return options;
}

// "30m" is passed on as it is, so that each agent counts back from its own clock. Times of day are this
// host's.
Result<std::optional<std::string>> history_request(const Arguments& arguments) {
  const history::RangeText text = range_text(arguments);
  const auto job = arguments.text("--job");
  if (!job && !text.since && !text.until && !text.at) return std::nullopt;
  if (job == "") return invalid("--job is empty");
  if (arguments.has("--window"))
    return invalid("--window is for comparing snapshots; a history has its own range");
  VERBENA_ASSIGN(const history::Query range, history::parse_range(text, wall_now(), "--"));
  const bool relative = text.since && parse_duration(*text.since);
  std::string query = "since=" + url_encoded(relative ? *text.since : format_time(range.since));
  if (text.until || text.at)
    query += "&until=" + url_encoded(format_time(range.until + std::chrono::milliseconds(999)));
  return job ? query + "&job=" + url_encoded(*job) : query;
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

Result<AgentDefaults> agent_defaults(const Arguments& arguments, const AgentConfig& agents) {
  VERBENA_ASSIGN(const ListenAddress listen, parse_listen_address(agents.listen));
  VERBENA_ASSIGN(const auto port, arguments.count("--port", listen.port, 1, 65535));
  return AgentDefaults{arguments.has("--tls") || arguments.has("--ca-file") || !agents.tls_cert_file.empty(),
                       static_cast<unsigned>(port)};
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
       "Find this job in the agents' history, and rank its rails: 4242, slurm:4242, NAMESPACE/POD, pod:UID"}};
  const std::vector<Option> agents{
      {"--window", "DURATION", "Ask each agent twice, this far apart, to see errors that rise slowly"},
      {"--port", "PORT", "The agents' port, where a hostlist names none (default 9742)"},
      {"--tls", "", "Use HTTPS for a hostlist"},
      {"--ca-file", "FILE", "Trust these certificates in place of the system's; implies --tls"},
      {"--token-file", "FILE", "The agents' token, which encrypts the exchange and is never sent"},
      {"--config", "FILE", "Take the token, the port and whether to use TLS from the agents' TOML file"},
      {"--timeout", "DURATION", "How long to wait for one agent (default 10s)"},
      {"--parallel", "N", "How many agents to ask at a time (default 64)"}};
  return {
      .name = "fleet",
      .summary = "Find the node that differs, or the link that is slow",
      .description =
          "Compares snapshots and names what differs from the majority. With --job or a range of time it "
          "ranks "
          "rails by the agents' history instead. Given a file from `verbena pairwise`, it says whether slow "
          "results belong to a node, a rail or one pair. What cannot be read is listed, and does not stop "
          "it.",
      .options = first + range_option_list() + agents + fleet::report_option_list(),
      .examples = {{"verbena fleet snapshots/", "Compare saved snapshots"},
                   {"verbena fleet 'gpu[001-128]' --token-file token", "Compare running agents"},
                   {"verbena fleet 'gpu[001-128]' --token-file token --job 4242 --since 30m",
                    "Which rail slows a job?"},
                   {"verbena fleet links.json --html links.html", "Draw a pairwise test"}},
      .run = fleet::run_fleet};
}

}  // namespace verbena
