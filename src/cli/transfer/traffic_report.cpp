#include "cli/transfer/traffic_report.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/nullable.hpp"
#include "transfer/verbs/rails.hpp"

namespace verbena {
namespace {

std::string_view role_of(transfer::Side side) {
  return side == transfer::Side::local ? "sender" : "receiver";
}

std::string_view step_in_words(transfer::Step step) {
  if (step == transfer::Step::smaller_fragments) return "Less in flight";
  if (step == transfer::Step::fewer_rails) return "Fewer rails";
  return step == transfer::Step::copy ? "Copied" : "Went over TCP";
}

void write_rail(JsonWriter& json, std::string_view role, const transfer::Rail& rail) {
  json.begin_object(role)
      .field("device", rail.device)
      .field("port", rail.port)
      .field("netdev", rail.netdev)
      .field("address", unless_empty(rail.address))
      .field("gid", unless_empty(rail.gid))
      .field("lid", rail.lid != 0 ? std::optional(rail.lid) : std::nullopt)
      .field("link_layer", rail.link_layer)
      .field("mtu_bytes", rail.mtu_bytes)
      .field("gid_index", rail.gid_index)
      .field("gid_type", unless_empty(rail.gid_type))
      .end();
}

std::string rail_in_words(const transfer::Rail& rail) {
  const std::string gid = rail.gid_index ? fmt::format(", GID {} {}", *rail.gid_index, rail.gid_type) : "";
  return printable(fmt::format("{} ({}{})", transfer::name_of(rail), transfer::whereabouts_of(rail), gid));
}

}  // namespace

void write_traffic_counts(JsonWriter& json, const probe::Traffic& traffic) {
  json.field("bytes", traffic.bytes.total())
      .field("rdma_bytes", traffic.bytes.rdma)
      .field("copied_bytes", traffic.bytes.copied)
      .field("tcp_bytes", traffic.bytes.tcp)
      .field("retries", traffic.retries)
      .field("seconds", to_seconds(traffic.elapsed))
      .field("bytes_per_second", traffic.bytes_per_second());
}

void write_traffic_path(JsonWriter& json, const probe::Traffic& traffic) {
  if (traffic.path) {
    json.begin_object("path").field("mtu_bytes", traffic.path->mtu_bytes);
    write_rail(json, "sender", traffic.path->local);
    write_rail(json, "receiver", traffic.path->peer);
    json.end();
  } else {
    json.field("path", nullptr);
  }
  json.begin_array("rails");
  for (const transfer::RailTraffic& rail : traffic.rails) {
    json.begin_object()
        .field("device", rail.path.local.device)
        .field("port", rail.path.local.port)
        .field("bytes", rail.sent_bytes)
        .field("peer_device", rail.path.peer.device)
        .field("peer_port", rail.path.peer.port)
        .field("up", rail.up)
        .field("failures", rail.failures)
        .end();
  }
  json.end();
  json.begin_array("downgrades");
  for (const transfer::Downgrade& downgrade : traffic.downgrades) {
    json.begin_object()
        .field("side", role_of(downgrade.side))
        .field("reason", downgrade.reason)
        .field("to", downgrade.step)
        .field("message", downgrade.message)
        .end();
  }
  json.end();
}

void write_latency(JsonWriter& json, const std::optional<probe::Latency>& latency) {
  if (!latency) {
    json.field("latency_us", nullptr);
    return;
  }
  json.begin_object("latency_us")
      .field("min", latency->min_us)
      .field("p50", latency->p50_us)
      .field("p99", latency->p99_us)
      .field("max", latency->max_us)
      .end();
}

std::string describe_ways(const transfer::ByteCounts& bytes) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : {std::pair("RDMA write", bytes.rdma), std::pair("RDMA send", bytes.copied),
                                    std::pair("TCP", bytes.tcp)}) {
    if (count == 0) continue;
    parts.push_back(count == bytes.total() ? name : fmt::format("{} {}", name, format_bytes(count)));
  }
  return join(parts, ", ");
}

std::string render_traffic_path(const probe::Traffic& traffic, const Style& style) {
  std::string text;
  for (const transfer::RailTraffic& rail : traffic.rails) {
    const transfer::Path& path = rail.path;
    text += fmt::format("Rail: {} to {}, MTU {}: {}", rail_in_words(path.local), rail_in_words(path.peer),
                        path.mtu_bytes, format_bytes(rail.sent_bytes));
    if (!rail.up || rail.failures > 0)
      text += style.paint(rail.up ? ", lost and back" : ", down", Tone::warning);
    text += "\n";
  }
  for (const transfer::Downgrade& downgrade : traffic.downgrades) {
    const std::string head = fmt::format("{} ({}, {}):", step_in_words(downgrade.step),
                                         role_of(downgrade.side), to_string(downgrade.reason));
    text += style.paint(head, Tone::warning) + " " + printable(downgrade.message) + "\n";
  }
  return text;
}

std::string format_speed(double bytes_per_second) {
  return fmt::format("{}/s ({})", format_bytes(static_cast<std::uint64_t>(bytes_per_second)),
                     format_bit_rate(bytes_per_second));
}

}  // namespace verbena
