#include <future>
#include <thread>

#include "cli/check/check_request.hpp"
#include "cli/check/recent_trouble.hpp"
#include "cli/output.hpp"
#include "cli/sources.hpp"
#include "collect/collector.hpp"
#include "os/files.hpp"
#include "render/checks/check_report.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

struct CheckRun {
  Snapshot snapshot;
  std::vector<Finding> findings;
};

// What can be read in the time that node-problem-detector allows. An NPU's link and health come within it,
// though its settings may not.
Result<Snapshot> read_in_haste(const CheckRequest& request, Parts parts) {
  constexpr std::chrono::milliseconds kAllowed{2800};
  const MonoTime deadline = mono_now() + kAllowed;
  VERBENA_ASSIGN(const Duration window, request.arguments.duration("--window", {}));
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

Result<CheckRun> examine_node(const CheckRequest& request) {
  CheckSettings settings = request.settings;
  if (request.inventory) settings.inventory = &*request.inventory;
  const bool reporting = request.arguments.has("--report");
  const Parts parts = reporting ? Parts::all : Parts::devices | Parts::resource_counts | Parts::caller;
  const Duration window = std::chrono::seconds(reporting || settings.selects("port.errors") ? 1 : 0);
  CheckRun run;
  const bool hasty = request.format == "npd" && !request.arguments.has("--from");
  VERBENA_ASSIGN(run.snapshot,
                 hasty ? read_in_haste(request, parts) : read_snapshot(request.arguments, parts, window));
  if (request.history > Duration::zero()) {
    settings.history = read_recent_trouble(request.state_dir, run.snapshot.time, request.history);
  }
  Trials trials;
  if (run.snapshot.is_live()) {
    trials = run_trials(run.snapshot, settings, request.trials, request.collect);
    settings.trials = &trials;
  }
  run.findings = run_checks(run.snapshot, settings);
  apply_known_issues(request.known_issues, run.snapshot, settings, run.findings);
  return run;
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
  if (request.format == "json") return render_check_json(run.snapshot, run.findings);
  if (request.format == "junit") return render_check_junit(run.snapshot, run.findings);
  if (request.format == "npd") return render_check_line(run.findings, 80);
  if (request.format == "slurm") return render_check_line(run.findings, 200);
  return render_check_table(run.snapshot, run.findings, stdout_style(), request.arguments.has("--quiet"));
}

Result<> save_check_report(const std::string& folder, const CheckRun& run) {
  VERBENA_TRY(
      write_file_atomically(folder + "/check.txt", render_check_table(run.snapshot, run.findings, {})));
  VERBENA_TRY(write_file_atomically(folder + "/check.json", render_check_json(run.snapshot, run.findings)));
  VERBENA_TRY(write_file_atomically(folder + "/junit.xml", render_check_junit(run.snapshot, run.findings)));
  return save_snapshot(folder + "/snapshot.json", run.snapshot);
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
  const CheckStatus result = overall_result(run.findings);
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
          "decided. Required are port.state, npu.link, verbs.open, and what --expect, --peer, --soak or "
          "--only ask for.",
      .options = check_option_list() + source_option_list(),
      .examples = {{"verbena check", "Check this node, with no configuration"},
                   {"verbena check --expect good.json --known-issues known.toml", "Compare with a good node"},
                   {"verbena check --peer gpu002:7471 --key-file key", "Also move data to a `verbena serve`"},
                   {"verbena check --soak 5m --min-gbps 50 --peer gpu002:7471 --key-file key",
                    "Admit a repaired node"},
                   {"verbena check --only port,gid --format junit", "Some of the checks, for a CI server"}},
      .run = run_check};
}

}  // namespace verbena
