#include "render/headroom/summary.hpp"

#include <fmt/core.h>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "headroom/report.hpp"
#include "render/headroom/figures.hpp"

namespace verbena {
namespace {

Reading<double> summary_gbps(const HeadroomReport& report) {
  if (!report.rdma_complete) return {};
  std::vector<const RdmaHeadroom*> devices;
  for (const RdmaHeadroom& device : report.rdma) devices.push_back(&device);
  return combined_gbps(devices, report.rdma_target);
}

}  // namespace

std::optional<std::string> headroom_summary(const Snapshot& snapshot, const HeadroomSettings& settings) {
  const HeadroomReport report = headroom_report(snapshot, settings);
  if (!report.cpu)
    return report.cpu.failed() ? std::optional("unknown: " + report.cpu.error().text()) : std::nullopt;
  std::vector<std::string> nodes;
  for (const NodeHeadroom& node : report.cpu->nodes) {
    if (node.cpus > 0) nodes.push_back(fmt::format("node {}: {}", node.id, format_figure(node.headroom)));
  }
  std::string line = fmt::format("{} CPU{}", report.cpu->total, report.cpu->total == 1 ? "" : "s");
  if (nodes.size() > 1) line += " (" + join(nodes, ", ") + ")";
  if (const auto gbps = summary_gbps(report)) line += fmt::format(", {:.0f} Gb/s", *gbps);
  return report.source == UsageSource::measured ? line : line + "; CPU use was not measured";
}

void write_headroom_summary(JsonWriter& json, const Snapshot& snapshot, const HeadroomSettings& settings) {
  const HeadroomReport report = headroom_report(snapshot, settings);
  json.begin_object("headroom").field("cpus", report.cpu.map([](const CpuHeadroom& cpu) {
    return cpu.total;
  }));
  json.field("gbps", summary_gbps(report));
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
