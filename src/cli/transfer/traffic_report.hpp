#pragma once

#include "base/json_writer.hpp"
#include "probe/client.hpp"
#include "render/table.hpp"

// What send and probe both report. The client is the sender.
namespace verbena {

// The byte counts and the rate.
void write_traffic_counts(JsonWriter& json, const probe::Traffic& traffic);
// The first path, what each rail carried, and the downgrades.
void write_traffic_path(JsonWriter& json, const probe::Traffic& traffic);
void write_latency(JsonWriter& json, const std::optional<probe::Latency>& latency);

// "RDMA write", or for a mixture "RDMA write 3 MiB, TCP 1 MiB".
std::string describe_ways(const transfer::ByteCounts& bytes);
// A line for the rails, and one for each downgrade.
std::string render_traffic_path(const probe::Traffic& traffic, const Style& style);
// "1.2 GiB/s (10.3 Gb/s)"
std::string format_speed(double bytes_per_second);

}  // namespace verbena
