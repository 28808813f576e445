#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/transfer/traffic_report.hpp"
#include "cli/transfer/transfer_options.hpp"

namespace verbena {
namespace {

using Measurements = std::vector<probe::Measurement>;

std::vector<std::uint64_t> sweep_sizes(std::uint64_t largest) {
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t size = 8; size < largest && size <= 16 * kGiB; size *= 4) sizes.push_back(size);
  sizes.push_back(largest);
  return sizes;
}

Result<std::vector<probe::Plan>> read_probe_plans(const Arguments& arguments) {
  using namespace std::chrono_literals;
  const bool sweep = arguments.has("--sweep");
  VERBENA_ASSIGN(const std::uint64_t count, arguments.count("--count", 0, 1));
  VERBENA_ASSIGN(const Duration duration, arguments.duration("--duration", count > 0 ? 0ms
                                                                           : sweep   ? 200ms
                                                                                     : 1s));
  if (count == 0 && duration == Duration::zero())
    return invalid("--duration must be above 0, unless --count is given");
  std::vector<probe::Plan> plans;
  for (const probe::Test test : {probe::Test::bandwidth, probe::Test::latency}) {
    if (arguments.has("--test") && arguments.text("--test") != to_string(test)) continue;
    VERBENA_ASSIGN(const std::uint64_t size,
                   arguments.size("--size", sweep || test == probe::Test::bandwidth ? 8 * kMiB : 8));
    for (const std::uint64_t each : sweep ? sweep_sizes(size) : std::vector{size}) {
      plans.push_back({test, each, count, duration});
    }
  }
  return plans;
}

// The headline is the largest bandwidth test and the smallest latency test, with every downgrade.
probe::Measurement probe_headline(const Measurements& all) {
  const auto first_latency = std::ranges::find(all, probe::Test::latency, &probe::Measurement::test);
  probe::Measurement headline = first_latency == all.begin() ? all.front() : *std::prev(first_latency);
  if (first_latency != all.end()) headline.latency = first_latency->latency;
  headline.traffic.downgrades = all.back().traffic.downgrades;
  return headline;
}

void write_measurement(JsonWriter& json, const probe::Measurement& measurement) {
  json.field("test", measurement.test)
      .field("size_bytes", measurement.size_bytes)
      .field("count", measurement.count);
  write_traffic_counts(json, measurement.traffic);
  write_latency(json, measurement.latency);
}

std::string probe_json(const Measurements& all) {
  const probe::Measurement headline = probe_headline(all);
  JsonWriter json;
  write_measurement(json.begin_document(), headline);
  write_traffic_path(json, headline.traffic);
  json.begin_array("results");
  for (const probe::Measurement& measurement : all) {
    write_measurement(json.begin_object(), measurement);
    json.end();
  }
  return json.finish();
}

std::string probe_text(const Measurements& all, const Style& style) {
  Table table({"Test", ">Size", ">Count", ">Bandwidth", ">One-way p50", ">p99", "By"});
  for (const probe::Measurement& row : all) {
    table.add({std::string(to_string(row.test)), format_bytes(row.size_bytes), std::to_string(row.count),
               row.latency ? "-" : format_speed(row.traffic.bytes_per_second()),
               row.latency ? fmt::format("{:.2f} us", row.latency->p50_us) : "-",
               row.latency ? fmt::format("{:.2f} us", row.latency->p99_us) : "-",
               describe_ways(row.traffic.bytes)});
  }
  return table.render(style) + render_traffic_path(probe_headline(all).traffic, style);
}

// Whoever names a rail wants its figure, even where the host has lost all of its devices.
transfer::Transport default_probe_transport(const Arguments& arguments) {
  constexpr std::array kRailOptions{"--device",      "--port",          "--source",       "--peer-address",
                                    "--peer-device", "--traffic-class", "--service-level"};
  const bool names_rail =
      std::ranges::any_of(kRailOptions, [&arguments](const char* name) { return arguments.has(name); });
  return names_rail || probe::host_has_rdma_device() ? transfer::Transport::verbs : transfer::Transport::tcp;
}

Result<int> run_probe(const Arguments& arguments) {
  VERBENA_ASSIGN(const probe::Target target, read_target(arguments, default_probe_transport(arguments)));
  VERBENA_ASSIGN(const std::vector<probe::Plan> plans, read_probe_plans(arguments));
  VERBENA_ASSIGN(const Measurements all, probe::run(target, plans));
  print_result(arguments.has("--json") ? probe_json(all) : probe_text(all, stdout_style()));
  return kExitOk;
}

}  // namespace

Command probe_command() {
  const std::vector<Option> own{
      {"--test", "NAME", "Run only this test (default: both)", {"bandwidth", "latency"}},
      {"--size", "SIZE", "Of each message (default: 8MiB for bandwidth, 8 for latency)"},
      {"--sweep", "", "Test every size from 8 bytes up to --size (default 8MiB), in steps of 4 times"},
      {"--count", "N", "Messages in each test"},
      {"--duration", "DURATION", "Time for each test (default without --count: 1s, or 200ms in a sweep)"},
      json_option()};
  return {
      .name = "probe",
      .summary = "Measure bandwidth and latency to a `verbena serve`",
      .description =
          "The data is verified outside the timed part, and the report says which path it really took. On a "
          "host with an RDMA device, or when a rail is named, the transport is verbs, so that a TCP figure "
          "is never taken for the fabric's; elsewhere it is tcp.",
      .options = own + target_option_list(),
      .examples = {{"verbena probe gpu002 --key-file key", "Bandwidth of all rails together, and latency"},
                   {"verbena probe gpu002 --key-file key --device mlx5_3 --sweep", "One rail, every size"},
                   {"verbena probe 127.0.0.1 --transport tcp --test latency --count 10000", "TCP latency"}},
      .run = run_probe};
}

}  // namespace verbena
