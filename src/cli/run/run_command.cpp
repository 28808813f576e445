#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "cli/explain/log_files.hpp"
#include "cli/explain/records.hpp"
#include "cli/output.hpp"
#include "explain/log/words.hpp"
#include "os/files.hpp"
#include "render/explain/explain.hpp"
#include "run/causes/causes.hpp"
#include "run/kernel/tracer.hpp"
#include "run/observe.hpp"

namespace verbena::run {
namespace {

// As a shell has them.
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

// Better to learn of it now than after the job.
Result<> check_report_path(const std::string& path) {
  if (path.empty()) return invalid("--report needs a path");
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) return invalid("--report: " + path + " is a folder");
  const std::string folder = std::filesystem::path(path).parent_path() / ".";
  const std::string& written = exists && !S_ISREG(status.st_mode) ? path : folder;
  if (access(written.c_str(), W_OK) != 0) return invalid(errno_error(errno, "--report: " + path).text());
  return {};
}

explain::LogFile describe_output() {
  utsname names{};
  uname(&names);
  const WallTime now = wall_now();
  return {.name = "output",
          .host = explain::short_host(names.nodename),
          .created = now,
          .utc_offset = explain::utc_offset_at(now)};
}

explain::Explanation explain_run(const Arguments& arguments, const Observation& seen) {
  std::vector<Problem> problems;
  if (!seen.failed_calls) problems.push_back({"kernel view", seen.failed_calls.error().text()});
  if (!calls_for_inquiry(seen)) return {.problems = problems};
  explain::Inquiry inquiry{.log = seen.log,
                           .span = seen.span,
                           .problems = problems,
                           .failed = seen.failed(),
                           .limits = tightest_limits(seen.sightings)};
  if (const auto added = explain::add_records(arguments, {}, inquiry); !added)
    inquiry.problems.push_back({"node", added.error().text()});
  const bool has_state = !inquiry.nodes.empty() && inquiry.nodes.front().state;
  inquiry.seen =
      causes_seen(seen, live_scene(has_state ? *inquiry.nodes.front().state : explain::StateRecord()));
  return explain::explain(inquiry);
}

void tell(const Observation& seen, const explain::Explanation& explanation) {
  const std::string ending =
      seen.ending.signal_number != 0
          ? fmt::format("the command was ended by signal {}", seen.ending.signal_number)
          : fmt::format("the command ended with status {}", seen.ending.status);
  if (explanation.verdict) {
    const Style style = isatty(STDERR_FILENO) == 1 ? stdout_style() : Style();
    const std::string text =
        "\nverbena: " + ending + ".\n\n" + explain::render_text(explanation, style, stdout_width());
    static_cast<void>(write_all(STDERR_FILENO, text, "standard error"));
    return;
  }
  // A reader that has seen enough is no failure, and nor is Ctrl-C.
  const bool is_worth_a_word =
      seen.failed() && seen.ending.signal_number != SIGPIPE && seen.ending.signal_number != SIGINT;
  if (is_worth_a_word) print_message(ending + ", and nothing points to RDMA");
  if (!seen.failed_calls && (is_worth_a_word || !Tracer::is_built_in()))
    print_message("there was no kernel view: " + seen.failed_calls.error().text());
}

void conclude(const Arguments& arguments, const Observation& seen) {
  if (!seen.output) print_message("output was lost: " + seen.output.error().text());
  const explain::Explanation explanation = explain_run(arguments, seen);
  tell(seen, explanation);
  const auto path = arguments.text("--report");
  const auto saved = path ? write_file_atomically(*path, explain::render_json(explanation)) : Result<>();
  if (!saved) print_message(saved.error().text());
}

Result<int> run_watched(const Arguments& arguments) {
  if (const auto path = arguments.text("--report")) VERBENA_TRY(check_report_path(*path));
  const auto seen = observe(arguments.all("COMMAND"), describe_output(), !arguments.has("--no-trace"));
  if (!seen) {
    print_message(seen.error().text());
    return seen.error().errno_value == ENOENT ? kExitNotFound : kExitCannotRun;
  }
  // Nothing that goes wrong from here on may hide how the command ended.
  try {
    conclude(arguments, *seen);
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  // The command would have failed, had it done that write itself.
  end_as(!seen->output && !seen->failed() ? Ending{kExitFailed} : seen->ending);
}

}  // namespace
}  // namespace verbena::run

namespace verbena {

Command run_command() {
  return {
      .name = "run",
      .summary = "Run a job, and say why RDMA failed or was not used",
      .description =
          "The command runs unchanged: its input, output, signals and exit status pass through. A verdict "
          "follows on standard error if something went wrong. As root, eBPF shows which call the kernel "
          "refused, and on which limit. Without privilege the verdict rests on the output, the processes' "
          "limits and the node's state.",
      .options = {{"--report", "FILE", "Also write the verdict there as JSON, even if there is none"},
                  {"--no-trace", "", "Load no eBPF program, even where that is permitted"},
                  {"--state-dir", "DIR", "Where the agent keeps its history (default /var/lib/verbena)"},
                  {.name = "COMMAND",
                   .help = "The program and its arguments",
                   .repeatable = true,
                   .required = true,
                   .after_dashes = true}},
      .examples = {{"verbena run -- ib_write_bw -d mlx5_0 gpu002", "Why does this test fail?"},
                   {"srun verbena run -- python train.py", "Watch each task of a job"},
                   {"sudo verbena run -- setpriv --reuid ml --regid ml --init-groups ./job",
                    "See inside the kernel, while the job runs as a user"}},
      .run = run::run_watched};
}

}  // namespace verbena
