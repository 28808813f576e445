#include "cli/judging.hpp"

#include "agent/setup.hpp"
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
  VERBENA_ASSIGN(const DeriveOptions derive,
                 derive_options(arguments.text("--expect").value_or(config.agent.expect), collect));
  if (arguments.text("--expect") == "") return invalid("--expect needs a path");
  return Judging{with_windows(derive, config.alarms.thresholds), {config.alarms.thresholds}};
}

std::vector<std::string> read_off_fabric_ports() {
  return off_fabric_ports(*derive_node(collect_once({}, Parts::devices, {})));
}

}  // namespace verbena
