#include <fmt/core.h>

#include <future>
#include <thread>

#include "base/text.hpp"
#include "cli/check/check_request.hpp"
#include "cli/check/recorded_trouble.hpp"
#include "cli/output.hpp"
#include "cli/sources.hpp"
#include "collect/caller/other_process.hpp"
#include "collect/collector.hpp"
#include "os/files.hpp"
#include "render/checks/check_report.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

struct CheckRun {
  std::shared_ptr<const NodeState> node;
  Verdict verdict;
};

// What can be read in the time that node-problem-detector allows. An NPU's link and health come within it,
// though its settings may not.
Snapshot read_in_haste(const CheckRequest& request, Parts parts, Duration window) {
  constexpr std::chrono::milliseconds kAllowed{2800};
  const MonoTime deadline = mono_now() + kAllowed;
  Collector collector(request.collect);
  collector.start(parts);
  const bool whole = collector.wait(deadline);
  Snapshot first = collector.snapshot();
  // A read that has neither ended nor timed out may hide a device.
  if (!whole && (first.devices.empty() || request.collect.timeout > kAllowed)) {
    first.discovery_problems.push_back({"node", "not all was read within " + format_duration(kAllowed)});
  }
  if (!whole || window == Duration::zero() || mono_now() + window >= deadline) return first;
  std::this_thread::sleep_for(window);
  collector.start(Parts::counters);
  collector.wait(deadline);
  return collector.snapshot();
}

Result<Snapshot> read_for_check(const CheckRequest& request, Parts parts, Duration live_window) {
  const Arguments& arguments = request.arguments;
  if (arguments.has("--from")) return read_snapshot(arguments, parts);
  VERBENA_ASSIGN(const Duration window,
                 arguments.duration("--window", request.collect.use_kernel ? live_window : Duration()));
  return with_agents_record(request.format == "npd" ? read_in_haste(request, parts, window)
                                                    : collect_once(request.collect, parts, window),
                            arguments);
}

// A health check goes on to fail the node, since the device that it names may have died.
Result<> check_device_is_known(const NodeState& node) {
  const std::vector<std::string>& wanted = node.options.filter.include;
  if (!node.devices.empty() || wanted.empty() || node.options.inventory || !node.past.absent.empty() ||
      !node.snapshot.discovery_problems.empty() || node.snapshot.has_unseen() || !node.caller.network ||
      node.caller.network->device_names.empty())
    return {};
  return invalid(fmt::format("--device {} matches nothing; this node has {}", join(wanted, ", "),
                             join(node.caller.network->device_names, ", ")));
}

Result<CheckRun> examine_node(const CheckRequest& request) {
  JudgeOptions options = request.judging.judge;
  const bool reporting = request.arguments.has("--report");
  const Parts parts = reporting ? Parts::all : kJudgedParts;
  const bool needs_rates = options.selects("port.errors") || options.selects("cable.ber") ||
                           options.selects("port.transport") || options.selects("port.pause");
  const Duration window = std::chrono::seconds(reporting || needs_rates ? 1 : 0);
  VERBENA_ASSIGN(Snapshot snapshot, read_for_check(request, parts, window));
  const auto node = request.judging.node_of(std::move(snapshot));
  if (!options.is_health_check) VERBENA_TRY(check_device_is_known(*node));
  if (request.history > Duration::zero()) {
    VERBENA_ASSIGN(const std::string folder, state_folder(request.arguments));
    options.history = read_recorded_trouble(folder, node->snapshot.time, request.history);
  }
  Trials trials;
  if (node->snapshot.is_live()) {
    const auto tried = caller::as_caller(request.collect, [&]() -> Result<Trials> {
      return run_trials(*node, options, request.trials, request.collect);
    });
    // A failure to change user is no fault of the node's.
    if (!tried) return invalid(tried.error().within("--pid").text());
    trials = *tried;
    options.trials = &trials;
  }
  return CheckRun{node, judge(*node, options)};
}

// node-problem-detector kills a plugin after 5 s, and then has no message to show.
Result<CheckRun> examine_node_for_npd(const CheckRequest& request) {
  std::packaged_task<Result<CheckRun>()> task([request] { return examine_node(request); });
  auto future = task.get_future();
  std::thread(std::move(task)).detach();
  if (future.wait_for(std::chrono::milliseconds(4500)) == std::future_status::ready) return future.get();
  print_result("unknown: the checks did not end within 4.5s\n");
  exit_program(kExitUndecided);
}

std::string render_check_run(const CheckRequest& request, const CheckRun& run) {
  if (request.format == "json") return render_check_json(run.node->snapshot, run.verdict);
  if (request.format == "junit") return render_check_junit(run.node->snapshot, run.verdict.findings);
  if (request.format == "npd") return render_check_line(run.verdict, 80);
  if (request.format == "slurm") return render_check_line(run.verdict, 200);
  if (request.arguments.has("--verbose")) return render_check_table(*run.node, run.verdict, stdout_style());
  return render_check_summary(*run.node, run.verdict, stdout_style(), request.arguments.has("--quiet"));
}

Result<> save_check_report(const std::string& folder, const CheckRun& run) {
  VERBENA_TRY(write_file_atomically(folder + "/check.txt", render_check_table(*run.node, run.verdict, {})));
  VERBENA_TRY(
      write_file_atomically(folder + "/check.json", render_check_json(run.node->snapshot, run.verdict)));
  VERBENA_TRY(write_file_atomically(folder + "/junit.xml",
                                    render_check_junit(run.node->snapshot, run.verdict.findings)));
  return save_snapshot(folder + "/snapshot.json", run.node->snapshot);
}

Result<int> run_check(const Arguments& arguments) {
  VERBENA_ASSIGN(const CheckRequest request, read_check_request(arguments));
  if (arguments.has("--list")) {
    print_result(request.format == "json" ? render_check_list_json() : render_check_list(stdout_style()));
    return kExitOk;
  }
  // A folder that cannot be written is no fault of the node's, so it must not give status 1.
  const auto folder = arguments.text("--report");
  if (folder == "") return invalid("--report needs a path");
  if (const auto made = folder ? make_folders(*folder) : Result<>(); !made)
    return invalid(made.error().text());
  VERBENA_ASSIGN(const CheckRun run,
                 request.format == "npd" ? examine_node_for_npd(request) : examine_node(request));
  print_result(render_check_run(request, run));
  if (const auto saved = folder ? save_check_report(*folder, run) : Result<>(); !saved)
    return invalid(saved.error().text());
  const CheckStatus result = run.verdict.result;
  return result == CheckStatus::fail      ? kExitFailed
         : result == CheckStatus::unknown ? kExitUndecided
                                          : kExitOk;
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "Say whether RDMA will work for this caller, and what to change",
      .description =
          "Run it as the job would run: the same user, limits, cgroup, container and environment. It exits 0 "
          "when nothing fails, 1 when a check fails, 2 for bad input, and 3 when a required check cannot be "
          "decided. Required are port.state, npu.link, verbs.open, and what --expect, --peer, --soak, "
          "--history or "
          "--only ask for. The formats npd and slurm may drain the node, so with them only the node's own "
          "faults fail.",
      .options = check_option_list() + source_option_list(),
      .examples = {{"verbena check", "Check this node, with no configuration"},
                   {"verbena check --pid 41877", "Check it as that running process sees it"},
                   {"verbena check --expect good.json --known-issues known.toml", "Compare with a good node"},
                   {"verbena check --peer gpu002:7471 --key-file key", "Also move data to a `verbena serve`"},
                   {"verbena check --soak 5m --min-gbps 50 --peer gpu002:7471 --key-file key",
                    "Admit a repaired node"},
                   {"verbena check --only port,gid --format junit", "Some of the checks, for a CI server"}},
      .run = run_check};
}

}  // namespace verbena
