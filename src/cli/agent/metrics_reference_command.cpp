#include "agent/history/background_writer.hpp"
#include "agent/monitor.hpp"
#include "cli/output.hpp"
#include "render/headroom/metrics.hpp"
#include "render/metrics/reference.hpp"

namespace verbena {
namespace {

Result<int> print_metrics_reference(const Arguments& /*arguments*/) {
  MetricWriter node;
  add_node_metrics(node, *derive_node({}), {}, {}, {.node_exporter = true}, {});
  MetricWriter agent;
  add_alarm_metrics(agent, {});
  add_agent_metrics(agent, {});
  history::add_history_metrics(agent, {});
  add_headroom_metrics(agent, nullptr, nullptr);
  Notifier({}, print_message).add_metrics(agent);
  print_result(metrics_reference(node, agent));
  return kExitOk;
}

}  // namespace

Command metrics_reference_command() {
  return {.name = "metrics-reference",
          .summary = "Print the reference page of metrics and counters",
          .examples = {{"verbena metrics-reference > docs/metrics.md", "Bring the page up to date"}},
          .run = print_metrics_reference,
          .hidden = true};
}

}  // namespace verbena
