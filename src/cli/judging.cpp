#include "cli/judging.hpp"

#include "agent/setup.hpp"
#include "cli/output.hpp"
#include "cli/read_config.hpp"
#include "cli/sources.hpp"
#include "collect/collector.hpp"

namespace verbena {

std::vector<Option> judging_option_list() {
  return {{"--expect", "FILE", "An inventory: its ports are the fabric, and must be as it says"},
          {"--state-dir", "DIR", "Where the agent keeps what it has seen (default /var/lib/verbena)"}};
}

Result<Judging> read_judging(const Arguments& arguments) {
  VERBENA_ASSIGN(const Config config, read_config(arguments));
  VERBENA_ASSIGN(const CollectOptions collect, collect_options(arguments, config));
  if (arguments.text("--expect") == "") return invalid("--expect needs a path");
  auto given = derive_options(arguments.text("--expect").value_or(config.agent.expect), collect);
  // The agent's inventory may be for the agent alone to read.
  if (!given && !arguments.has("--expect")) {
    print_message("the agent's inventory is not used: " + given.error().text());
    given = derive_options("", collect);
  }
  VERBENA_ASSIGN(const DeriveOptions derive, std::move(given));
  return Judging{with_windows(derive, config.alarms.thresholds), {config.alarms.thresholds}};
}

std::vector<std::string> read_off_fabric_ports() {
  return off_fabric_ports(*derive_node(collect_once({}, Parts::devices, {})));
}

}  // namespace verbena
