#include "cli/transfer/transfer_options.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "cli/judging.hpp"
#include "os/files.hpp"
#include "os/with_port.hpp"
#include "probe/key_file.hpp"

namespace verbena {
namespace {

// Working out the roles of ports takes a reading of the node.
bool may_use_several_devices(const transfer::Options& options) {
  const auto devices = list_folder("/sys/class/infiniband");
  return options.source_address.empty() && devices && devices->size() > 1 &&
         std::ranges::count(*devices, options.device) == 0;
}

}  // namespace

std::vector<Option> connection_option_list() {
  return {{"--key-file", "FILE", "The key that both ends share: a private file of 16 bytes or more"},
          {"--transport",
           "NAME",
           "auto goes on over TCP where RDMA fails; verbs forbids that",
           {"auto", "verbs", "tcp"}},
          {"--device", "GLOB", "This end's RDMA devices (default: every fabric rail)"},
          {"--port", "N", "The port of that device"},
          {"--source", "ADDR", "This end's rail, by its IP address"},
          {"--traffic-class", "N", "RDMA traffic class, 0 to 255: the DSCP times 4"},
          {"--service-level", "N", "InfiniBand service level, 0 to 15 (default 0)"},
          {"--fragment-size", "SIZE", "The most that is registered and written at a time (default 1MiB)"},
          {"--retries", "N", "Retries of a failed registration before that range is copied (default 5)"},
          {"--timeout", "DURATION", "Give up on a peer when nothing moves for this long (default 30s)"}};
}

std::vector<Option> target_option_list() {
  return std::vector<Option>{{.name = "HOST[:PORT]",
                              .help = "The TCP address of a `verbena serve` (default port 7471)",
                              .required = true}} +
         connection_option_list() +
         std::vector<Option>{
             {"--peer-address", "ADDR", "The server's rail, by its IP address"},
             {"--peer-device", "GLOB", "The server's RDMA devices (default: those that match ours)"}};
}

Result<transfer::Options> connection_options(const Arguments& arguments, transfer::Transport otherwise) {
  using transfer::Transport;
  transfer::Options options{.transport = otherwise,
                            .device = arguments.text("--device").value_or(""),
                            .source_address = arguments.text("--source").value_or(""),
                            .peer_address = arguments.text("--peer-address").value_or(""),
                            .peer_device = arguments.text("--peer-device").value_or("")};
  for (const Transport transport : {Transport::automatic, Transport::verbs, Transport::tcp}) {
    if (arguments.text("--transport") == to_string(transport)) options.transport = transport;
  }
  if (const auto path = arguments.text("--key-file")) {
    VERBENA_ASSIGN(options.key, probe::read_key_file(*path));
  }
  if (arguments.has("--traffic-class")) {
    VERBENA_ASSIGN(options.traffic_class, arguments.count("--traffic-class", 0, 0, UINT8_MAX));
  }
  if (arguments.has("--service-level")) {
    VERBENA_ASSIGN(options.service_level, arguments.count("--service-level", 0, 0, 15));
  }
  VERBENA_ASSIGN(options.port, arguments.count("--port", 0, 1, UINT8_MAX));
  VERBENA_ASSIGN(options.retries, arguments.count("--retries", options.retries, 0, 100));
  VERBENA_ASSIGN(options.fragment_bytes, arguments.size("--fragment-size", options.fragment_bytes));
  if (options.fragment_bytes < 4 * kKiB || options.fragment_bytes > kGiB) {
    return invalid("--fragment-size must be from 4KiB to 1GiB");
  }
  return options;
}

Result<Duration> connection_timeout(const Arguments& arguments) {
  VERBENA_ASSIGN(const Duration timeout, arguments.duration("--timeout", probe::Target().timeout));
  if (timeout == Duration::zero()) return invalid("--timeout must be above 0");
  return timeout;
}

Result<probe::Target> read_target(const Arguments& arguments, transfer::Transport otherwise) {
  const std::string host = arguments.text("HOST[:PORT]").value_or("");
  if (host.empty()) return invalid("the host is empty");
  probe::Target target{.address = with_port(host, probe::kDefaultPort)};
  VERBENA_ASSIGN(target.options, connection_options(arguments, otherwise));
  VERBENA_ASSIGN(target.timeout, connection_timeout(arguments));
  if (target.options.transport != transfer::Transport::tcp && may_use_several_devices(target.options)) {
    target.options.spare_ports = read_off_fabric_ports();
  }
  return target;
}

}  // namespace verbena
