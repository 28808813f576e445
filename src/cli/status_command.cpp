#include "cli/output.hpp"
#include "cli/read_config.hpp"
#include "cli/sources.hpp"
#include "render/status/status.hpp"

namespace verbena {
namespace {

Result<int> run_status(const Arguments& arguments) {
  VERBENA_ASSIGN(const Config config, read_config(arguments));
  const Parts parts = Parts::devices | Parts::resource_counts | Parts::owners | Parts::placement;
  VERBENA_ASSIGN(const Snapshot snapshot, read_snapshot(arguments, parts, std::chrono::seconds(1)));
  const bool none_chosen = snapshot.devices.empty() && snapshot.discovery_problems.empty() &&
                           (arguments.has("--device") || arguments.has("--exclude"));
  if (none_chosen) {
    print_message("no device is left by --device and --exclude");
    if (!arguments.has("--json")) return kExitOk;
  }
  if (arguments.has("--json")) {
    print_result(render_status_json(snapshot, config.headroom.settings));
  } else if (arguments.has("--verbose")) {
    print_result(render_status_verbose(snapshot, stdout_style()));
  } else {
    print_result(render_status(snapshot, config.headroom.settings, stdout_style(), stdout_width()));
  }
  return kExitOk;
}

}  // namespace

Command status_command() {
  const std::vector<Option> own{
      {.name = "--verbose",
       .help = "Show everything: identity, limits, netdevs, GIDs, P_Keys and all counters",
       .short_name = "-v"},
      json_option()};
  return {.name = "status",
          .summary = "Show RDMA ports with their state, traffic and largest holders",
          .description =
              "On a live host, traffic is the rate over one second (--window). A ? marks a value that could "
              "not be read, with the reason under Problems; a - marks one that the device does not offer.",
          .options = own + source_option_list(),
          .examples = {{"verbena status", "One line for each port"},
                       {"verbena status -v --device mlx5_0",
                        "All that ibstat, ibv_devinfo -v and show_gids tell"},
                       {"verbena status --json --window 0", "For a script, at once and with no rates"}},
          .run = run_status};
}

}  // namespace verbena
