#include "render/fleet/heat_maps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "history/figures.hpp"
#include "render/fleet/sections.hpp"

namespace verbena::fleet {
namespace {

constexpr std::size_t kMaxSide = 64;
constexpr std::size_t kMaxRailMaps = 16;

// The names along one side of a map: the first that are offered, in natural order.
class Axis {
 public:
  void offer(const std::string& name) {
    if (seen_.insert(name).second && names_.size() < kMaxSide) {
      names_.insert(std::ranges::upper_bound(names_, name, natural_less), name);
    }
  }
  std::optional<std::size_t> find(const std::string& name) const {
    const auto found = std::ranges::find(names_, name);
    return found == names_.end() ? std::nullopt : std::optional<std::size_t>(found - names_.begin());
  }
  const std::vector<std::string>& names() const { return names_; }
  std::size_t offered() const { return seen_.size(); }

 private:
  std::set<std::string> seen_;
  std::vector<std::string> names_;
};

HeatMap blank_map(std::string title, std::string caption, const Axis& nodes, const Axis& columns, Heat heat) {
  if (nodes.offered() > nodes.names().size()) {
    caption += fmt::format(" It shows {} of {} nodes, taking the suspects first.", nodes.names().size(),
                           nodes.offered());
  }
  return {std::move(title), std::move(caption), nodes.names(), columns.names(),
          std::vector(nodes.names().size() * columns.names().size(), HeatCell{heat})};
}

HeatMap outlier_map(const Comparison& comparison) {
  Axis nodes;
  Axis properties;
  for (const Outlier& outlier : comparison.outliers) {
    for (const std::string& node : outlier.nodes) nodes.offer(node);
    properties.offer(spaced(to_string(outlier.property)));
  }
  HeatMap map =
      blank_map("Where nodes differ", "Each cell counts a node's devices, ports or checks that differ.",
                nodes, properties, Heat::fine);
  std::map<HeatCell*, std::size_t> counts;
  for (const Outlier& outlier : comparison.outliers) {
    const std::size_t column = *properties.find(spaced(to_string(outlier.property)));
    const bool mild = !outlier.value || outlier.property == Property::warning_check;
    for (const std::string& node : outlier.nodes) {
      const auto row = nodes.find(node);
      if (!row) continue;
      HeatCell& cell = map.at(*row, column);
      cell.heat = std::max(cell.heat, mild ? Heat::mild : Heat::worst);
      cell.label = std::to_string(counts[&cell] += outlier.subjects.size());
      cell.tooltip += fmt::format("{}{}: {}", cell.tooltip.empty() ? "" : "; ", join(outlier.subjects, ", "),
                                  outlier.value.value_or("unknown"));
    }
  }
  return map;
}

HeatCell job_cell(const JobRail& rail) {
  HeatCell cell{.label = "?"};
  std::vector<std::string> figures;
  for (const Signal signal : kSignals) {
    const auto& value = rail.standing(signal).value;
    if (!value) continue;
    const std::string text = history::format_figure(figure_of(signal), *value);
    if (signal == Signal::throughput) cell.label = text;
    figures.push_back(spaced(to_string(signal)) + " " + text);
  }
  cell.tooltip = join(figures, ", ");
  if (rail.is_suspect()) {
    cell.heat = rail.score >= 3 ? Heat::worst : Heat::bad;
  } else if (!rail.idle && !figures.empty()) {
    cell.heat = rail.score >= 0.5 ? Heat::mild : Heat::fine;
  }
  return cell;
}

HeatMap job_map(const JobReport& job) {
  Axis nodes;
  Axis rails;
  for (const JobRail& rail : job.rails) {
    nodes.offer(rail.node);
    rails.offer(rail.rail());
  }
  HeatMap map =
      blank_map("Rails of each node",
                "Throughput, coloured by how the rail compares with the others on all four signals.", nodes,
                rails, Heat::untested);
  for (const JobRail& rail : job.rails) {
    const auto row = nodes.find(rail.node);
    const auto column = rails.find(rail.rail());
    if (row && column) map.at(*row, *column) = job_cell(rail);
  }
  return map;
}

HeatCell link_cell(const LinkTest& test, const LinkResult& result, double usual, double threshold) {
  const std::string path = fmt::format("{} to {}: ", test.nodes[result.from], test.nodes[result.to]);
  if (!result.bytes_per_second) return {Heat::failed, "x", path + result.note};
  const double share = usual > 0 ? *result.bytes_per_second / usual : 1;
  Heat heat = share < (1 + threshold) / 2 ? Heat::mild : Heat::fine;
  if (share < threshold) heat = share < threshold / 2 ? Heat::worst : Heat::bad;
  return {heat, fmt::format("{:.0f}", 100 * std::min(share, 9.99)),
          path + format_bit_rate(*result.bytes_per_second) + (result.note.empty() ? "" : "; " + result.note)};
}

// A rail that is slow as a whole is drawn against the others, or it would look fine.
double scale_of(const LinkReport& links, std::size_t rail) {
  for (const Suspect& suspect : links.verdict.suspects) {
    if (suspect.nodes.empty() && suspect.rails.front() == links.test.rails[rail])
      return suspect.usual_bytes_per_second.value_or(0);
  }
  return links.verdict.usual_bytes_per_second[rail].value_or(0);
}

void add_link_maps(std::vector<HeatMap>& maps, const LinkReport& links, double threshold) {
  const LinkTest& test = links.test;
  Axis nodes;
  for (const Suspect& suspect : links.verdict.suspects) {
    for (const std::string& node : suspect.nodes) nodes.offer(node);
  }
  for (const std::string& node : test.nodes) nodes.offer(node);
  std::vector<std::optional<std::size_t>> places;
  for (const std::string& node : test.nodes) places.push_back(nodes.find(node));
  for (std::size_t rail = 0; rail < std::min(test.rails.size(), kMaxRailMaps); ++rail) {
    const double usual = scale_of(links, rail);
    const std::string caption = usual > 0
                                    ? "Rows send to columns, in percent of " + format_bit_rate(usual) + "."
                                    : "Rows send to columns.";
    HeatMap& map =
        maps.emplace_back(blank_map("Rail " + test.rails[rail], caption, nodes, nodes, Heat::untested));
    for (const LinkResult& result : test.results) {
      if (result.rail != rail || !places[result.from] || !places[result.to]) continue;
      map.at(*places[result.from], *places[result.to]) = link_cell(test, result, usual, threshold);
    }
  }
}

}  // namespace

std::vector<HeatMap> heat_maps(const Report& report) {
  std::vector<HeatMap> maps;
  if (report.comparison && !report.comparison->outliers.empty())
    maps.push_back(outlier_map(*report.comparison));
  if (report.job && !report.job->rails.empty()) maps.push_back(job_map(*report.job));
  for (const LinkReport& links : report.links) add_link_maps(maps, links, report.threshold);
  return maps;
}

}  // namespace verbena::fleet
