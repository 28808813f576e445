#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "transfer/protocol/records.hpp"

// What a client can ask of a `verbena serve`. Calls block, and any number may run in different threads.
// Errors: denied for a key that differs, timed_out, unsupported where Transport::verbs cannot be had,
// malformed for data that arrived damaged, invalid_input for bad options.
namespace verbena::probe {

inline constexpr unsigned kDefaultPort = 7471;

// How to reach a server.
struct Target {
  std::string address;        // its TCP address, HOST:PORT
  transfer::Options options;  // the key, the transport, the rails at both ends, a Canceller
  // For connecting, and for any wait in which nothing moves. It replaces the options' own timeouts.
  Duration timeout = std::chrono::seconds(30);
};

// What moved from the client to the server, and how. Side::local is the client.
struct Traffic {
  transfer::ByteCounts bytes;
  Duration elapsed{};
  std::uint64_t retries = 0;
  std::vector<transfer::Downgrade> downgrades;
  std::optional<transfer::Path> path;  // empty if it was TCP from the start
  std::vector<transfer::RailTraffic> rails;

  double bytes_per_second() const;
  // "rdma", "copy", "tcp" or "mixed"; "none" if no byte moved.
  std::string way() const;
};

enum class Test : std::uint8_t { bandwidth, latency };
std::string_view to_string(Test test);

struct Plan {
  Test test = Test::bandwidth;
  std::uint64_t size_bytes = std::uint64_t{1} << 20;
  // It ends at whichever of these comes first. 0 sets no bound; one must be set.
  std::uint64_t count = 0;
  Duration duration{};
};

// One way: half of a round trip.
struct Latency {
  double min_us = 0;
  double p50_us = 0;
  double p99_us = 0;
  double max_us = 0;
};

// Of data that was verified: damaged data is an error.
struct Measurement {
  Test test = Test::bandwidth;
  std::uint64_t size_bytes = 0;
  std::uint64_t count = 0;
  Traffic traffic;
  std::optional<Latency> latency;
};

Result<Measurement> run(const Target& target, const Plan& plan);
// One after another, on one connection.
Result<std::vector<Measurement>> run(const Target& target, const std::vector<Plan>& plans);
// Has the server at `runner` probe `target`, with the runner's own key; a runner without one refuses. The
// key and Canceller of `target` are not used. The runner gives up after ten minutes.
Result<Measurement> run_from(const Target& runner, const Target& target, const Plan& plan);

struct ServerFacts {
  std::string host_name;
  std::string version;
  std::vector<transfer::Rail> rails;
  std::vector<transfer::RailEnd> ends;  // the same, with all that it takes to pair them
};

// Uses TCP alone, so it answers when RDMA is broken.
Result<ServerFacts> describe(const Target& target);
// The server's management and internal ports, by name.
Result<std::vector<std::string>> ask_off_fabric_ports(const Target& target);

// Whether the kernel has an RDMA device, usable or not.
bool host_has_rdma_device();

}  // namespace verbena::probe
