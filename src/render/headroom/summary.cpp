#include "render/headroom/summary.hpp"

#include <fmt/core.h>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "render/headroom/figures.hpp"

namespace verbena {

std::optional<std::string> headroom_summary(const HeadroomReport& report) {
  if (!report.cpu)
    return report.cpu.failed() ? std::optional("unknown: " + report.cpu.error().text()) : std::nullopt;
  const std::string bandwidth =
      report.gbps && *report.gbps >= 1 ? fmt::format("{:.0f} Gb/s", *report.gbps) : "";
  if (report.cpu->total == 0) return bandwidth.empty() ? std::nullopt : std::optional(bandwidth);
  std::vector<std::string> nodes;
  for (const NodeHeadroom& node : report.cpu->nodes) {
    if (node.cpus > 0) nodes.push_back(fmt::format("node {}: {}", node.id, format_figure(node.headroom)));
  }
  std::string line = fmt::format("{} CPU{}", report.cpu->total, report.cpu->total == 1 ? "" : "s");
  if (nodes.size() > 1) line += " (" + join(nodes, ", ") + ")";
  if (!bandwidth.empty()) line += ", " + bandwidth;
  return report.source == UsageSource::measured ? line : line + "; CPU use was not measured";
}

void write_headroom_summary(JsonWriter& json, const HeadroomReport& report) {
  json.begin_object("headroom").field("cpus", report.cpu.map([](const CpuHeadroom& cpu) {
    return cpu.total;
  }));
  json.field("gbps", report.gbps);
  json.field("usage", report.cpu ? std::optional(report.source) : std::nullopt).begin_array("nodes");
  for (std::size_t n = 0; report.cpu && n < report.cpu->nodes.size(); ++n) {
    json.begin_object()
        .field("id", report.cpu->nodes[n].id)
        .field("cpus", report.cpu->nodes[n].headroom)
        .end();
  }
  json.end().field("error", report.cpu ? std::nullopt : std::optional(report.cpu.error().text())).end();
}

}  // namespace verbena
