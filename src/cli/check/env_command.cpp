#include <algorithm>

#include "cli/output.hpp"
#include "cli/sources.hpp"
#include "config/preflight/inventory_file.hpp"
#include "faults/survey.hpp"
#include "render/checks/shell_exports.hpp"

namespace verbena {
namespace {

Result<EnvironmentRequest> read_environment_request(const Arguments& arguments) {
  VERBENA_ASSIGN(const CollectOptions options, collect_options(arguments));
  const std::vector<std::string> libraries = arguments.all("--for");
  if (arguments.has("--all-rails") && libraries.empty()) return invalid("--all-rails needs --for");
  return EnvironmentRequest{.driver = arguments.text("--driver").value_or(""),
                            .network = arguments.text("--network").value_or(""),
                            .filter = options.filter,
                            .nccl = std::ranges::count(libraries, "nccl") > 0,
                            .ucx = std::ranges::count(libraries, "ucx") > 0,
                            .all_rails = arguments.has("--all-rails")};
}

Result<int> run_env(const Arguments& arguments) {
  VERBENA_ASSIGN(const EnvironmentRequest request, read_environment_request(arguments));
  std::optional<Inventory> inventory;
  if (const auto path = arguments.text("--expect")) {
    VERBENA_ASSIGN(inventory, load_inventory(*path));
  }
  VERBENA_ASSIGN(const Snapshot snapshot, read_snapshot(arguments, Parts::devices | Parts::caller));
  for (const Device& device : snapshot.devices) {
    if (device.failure) print_message(device.failure->within(device.name).text());
    for (const Port& port : device.ports) {
      if (!device.failure && !port.state)
        print_message(port.state.error().within(port_name(device, port)).text());
    }
  }
  if (!inventory) inventory = checks::survey_granted(snapshot);
  VERBENA_ASSIGN(const JobEnvironment environment, job_environment(snapshot, *inventory, request));
  for (const std::string& warning : environment.warnings) print_message(warning);
  print_result(arguments.has("--json") ? render_environment_json(environment)
                                       : render_shell_exports(environment));
  return kExitOk;
}

}  // namespace

Command env_command() {
  const std::vector<Option> own{
      {"--expect", "FILE", "Choose from this inventory, not from the node's active ports"},
      {"--driver", "NAME", "A driver family, such as mlx5 or bnxt"},
      {"--network", "NAME", "A network, such as roce or roce.43, or its netdev"},
      {.name = "--for",
       .value = "LIBRARY",
       .help = "Add that library's device and GID settings",
       .choices = {"nccl", "ucx"},
       .repeatable = true},
      {"--all-rails", "", "With --for, list every matching port of the network, not only the first"},
      json_option()};
  return {.name = "env",
          .summary = "Print shell exports for a driver and network",
          .description =
              "Takes the first port that matches. Addresses and the GID index are the live ones, and a value "
              "that the port does not have is empty.",
          .options = own + source_option_list(),
          .examples = {{"eval \"$(verbena env --driver bnxt --network roce.43)\"", "Set up a test run"},
                       {"verbena env --for nccl --all-rails",
                        "NCCL_IB_HCA and NCCL_IB_GID_INDEX for every rail"}},
          .run = run_env};
}

}  // namespace verbena
