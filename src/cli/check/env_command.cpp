#include <algorithm>

#include "cli/judging.hpp"
#include "cli/output.hpp"
#include "cli/sources.hpp"
#include "render/checks/shell_exports.hpp"

namespace verbena {
namespace {

Result<EnvironmentRequest> read_environment_request(const Arguments& arguments) {
  const std::vector<std::string> libraries = arguments.all("--for");
  if (arguments.has("--all-rails") && libraries.empty()) return invalid("--all-rails needs --for");
  return EnvironmentRequest{.driver = arguments.text("--driver").value_or(""),
                            .network = arguments.text("--network").value_or(""),
                            .gpu = arguments.text("--gpu").value_or(""),
                            .nccl = std::ranges::count(libraries, "nccl") > 0,
                            .ucx = std::ranges::count(libraries, "ucx") > 0,
                            .all_rails = arguments.has("--all-rails")};
}

Result<int> run_env(const Arguments& arguments) {
  VERBENA_ASSIGN(const EnvironmentRequest request, read_environment_request(arguments));
  VERBENA_ASSIGN(Judging judging, read_judging(arguments));
  judging.derive.for_caller = true;
  VERBENA_ASSIGN(Snapshot snapshot, read_snapshot(arguments, Parts::devices | Parts::caller));
  const auto node = judging.node_of(std::move(snapshot));
  for (const DeviceView& device : node->devices) {
    if (device.device.failure && device.is_needed())
      print_message(device.device.failure->within(device.device.name).text());
    for (const PortView& view : device.ports) {
      if (!device.device.failure && !view.state && view.is_needed())
        print_message(view.state.error().within(view.name).text());
    }
  }
  VERBENA_ASSIGN(const JobEnvironment environment, job_environment(*node, request));
  for (const std::string& warning : environment.warnings) print_message(warning);
  print_result(arguments.has("--json") ? render_environment_json(environment)
                                       : render_shell_exports(environment));
  return kExitOk;
}

}  // namespace

Command env_command() {
  const std::vector<Option> own{
      {"--expect", "FILE", "Choose from this inventory, not from the node's fabric ports"},
      {"--driver", "NAME", "A driver family, such as mlx5 or bnxt"},
      {"--network", "NAME", "A network, such as roce or roce.43, or its netdev"},
      {"--gpu", "GPU",
       "Take the working rails nearest to this GPU: its PCI address, or its number in `verbena topo`"},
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
              "Takes the first fabric port that matches, with those beside a GPU first. Addresses and the "
              "GID index are the live ones, and a value that the port does not have is empty.",
          .options = own + source_option_list(),
          .examples = {{"eval \"$(verbena env --driver bnxt --network roce.43)\"", "Set up a test run"},
                       {"verbena env --for nccl --all-rails", "NCCL_IB_HCA for every rail"},
                       {"verbena env --for ucx --gpu 3", "UCX_NET_DEVICES for the rank on GPU 3"}},
          .run = run_env};
}

}  // namespace verbena
