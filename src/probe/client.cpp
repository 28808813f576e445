#include "probe/client.hpp"

#include "base/units.hpp"
#include "os/files.hpp"
#include "probe/measure.hpp"
#include "transfer/rail_choice.hpp"

namespace verbena::probe {
namespace {

Result<> check_plan(const Plan& plan) {
  if (plan.size_bytes == 0 || plan.size_bytes > 16 * kGiB) return invalid("the size must be from 1 to 16GiB");
  if (plan.count == 0 && plan.duration <= Duration::zero()) return invalid("a count or a duration is needed");
  return {};
}

Result<Connection> connect_by_tcp(Target target) {
  target.options.transport = transfer::Transport::tcp;
  return connect(target);
}

// The results are in hand, so a failure to part politely changes nothing.
void hang_up(Connection& connection) { static_cast<void>(connection.close()); }

}  // namespace

double Traffic::bytes_per_second() const {
  return elapsed > Duration::zero() ? static_cast<double>(bytes.total()) / to_seconds(elapsed) : 0;
}

std::string Traffic::way() const {
  if (bytes.total() == 0) return "none";
  if (bytes.rdma == bytes.total()) return "rdma";
  if (bytes.copied == bytes.total()) return "copy";
  return bytes.tcp == bytes.total() ? "tcp" : "mixed";
}

std::string_view to_string(Test test) { return test == Test::bandwidth ? "bandwidth" : "latency"; }

Result<std::vector<Measurement>> run(const Target& target, const std::vector<Plan>& plans) {
  for (const Plan& plan : plans) VERBENA_TRY(check_plan(plan));
  VERBENA_ASSIGN(Connection connection, connect(target));
  std::vector<Measurement> measurements;
  for (const Plan& plan : plans) {
    const auto measure = plan.test == Test::bandwidth ? measure_bandwidth : measure_latency;
    VERBENA_ASSIGN(Measurement measurement, measure(connection, plan));
    measurements.push_back(std::move(measurement));
  }
  hang_up(connection);
  return measurements;
}

Result<Measurement> run(const Target& target, const Plan& plan) {
  VERBENA_ASSIGN(std::vector<Measurement> measurements, run(target, std::vector{plan}));
  return std::move(measurements.front());
}

// The runner replies with nothing, now and then, until it has the result.
Result<Measurement> run_from(const Target& runner, const Target& target, const Plan& plan) {
  using Progress = std::optional<Measurement>;
  VERBENA_TRY(check_plan(plan));
  VERBENA_ASSIGN(Connection connection, connect_by_tcp(runner));
  const RemoteProbe remote{target, plan, runner.timeout / 4};
  VERBENA_ASSIGN(Progress progress, call<Progress>(connection, Service::relay, remote));
  while (!progress) {
    VERBENA_ASSIGN(progress, receive_reply<Progress>(connection));
  }
  hang_up(connection);
  return std::move(*progress);
}

Result<ServerFacts> describe(const Target& target) {
  VERBENA_ASSIGN(Connection connection, connect_by_tcp(target));
  VERBENA_ASSIGN(Description server, call<Description>(connection, Service::describe, Nothing()));
  hang_up(connection);
  return ServerFacts{std::move(server.host_name), std::move(server.version), transfer::rails_of(server.ends),
                     server.ends};
}

Result<std::vector<std::string>> ask_off_fabric_ports(const Target& target) {
  VERBENA_ASSIGN(Connection connection, connect_by_tcp(target));
  VERBENA_ASSIGN(PortNames ports, call<PortNames>(connection, Service::off_fabric, Nothing()));
  hang_up(connection);
  return std::move(ports.names);
}

bool host_has_rdma_device() {
  const auto devices = list_folder("/sys/class/infiniband");
  return devices && !devices->empty();
}

}  // namespace verbena::probe
