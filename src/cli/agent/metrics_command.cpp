#include "agent/setup.hpp"
#include "cli/agent/compat_option.hpp"
#include "cli/judging.hpp"
#include "cli/output.hpp"
#include "cli/read_config.hpp"
#include "cli/sources.hpp"

namespace verbena {
namespace {

Result<int> run_metrics(const Arguments& arguments) {
  VERBENA_ASSIGN(const Config config, read_config(arguments));
  VERBENA_ASSIGN(const Judging judging, read_judging(arguments));
  VERBENA_ASSIGN(Snapshot snapshot, read_snapshot(arguments, kJudgedParts | Parts::owners | Parts::activity));
  const auto node = judging.node_of(std::move(snapshot));
  const Verdict verdict = judge(*node, judging.judge);
  MetricOptions options = metric_options(config.metrics);
  options.node_exporter = options.node_exporter || arguments.has("--compat");
  MetricWriter metrics;
  add_node_metrics(metrics, *node, verdict, RunningTotals().update(*node), options, node->snapshot.monotonic);
  print_result(metrics.text());
  for (const Problem& problem : problems_of(*node, verdict))
    print_message(problem.subject + ": " + problem.message);
  return kExitOk;
}

}  // namespace

Command metrics_command() {
  return {.name = "metrics",
          .summary = "Print Prometheus metrics once",
          .description =
              "The text that the agent serves, less its alarms and what it tells of itself. A value that "
              "could not be read has no series, and is named on standard error.",
          .options = std::vector{compat_option()} + judging_option_list() + source_option_list(),
          .examples = {{"verbena metrics", "Print this node's metrics"},
                       {"verbena metrics --window 1s --device mlx5_0", "One device, with its rates"},
                       {"verbena metrics --compat node_exporter --from before.json",
                        "Those of a saved snapshot"}},
          .run = run_metrics};
}

}  // namespace verbena
