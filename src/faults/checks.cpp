#include "faults/checks.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "derive/ports.hpp"
#include "faults/catalogue.hpp"
#include "model/trials.hpp"

namespace verbena {
namespace {

bool any_pattern_matches(const std::vector<std::string>& patterns, std::string_view id) {
  return std::ranges::any_of(patterns,
                             [id](const std::string& pattern) { return check_matches(pattern, id); });
}

void run_one_check(const checks::CatalogueEntry& entry, const checks::Scope& scope, checks::Report& report) {
  const Trials* trials = scope.settings.trials;
  if (entry.info.needs != CheckNeeds::snapshot && trials == nullptr) {
    report.if_empty("it needs the live kernel");
  } else if (entry.info.needs == CheckNeeds::traffic && !trials->traffic_allowed) {
    report.if_empty("it moves data");
  } else {
    entry.rule(scope, report);
  }
}

// Some checks choose their ports themselves: by each library's own list, or because the user asked for all.
void soften_beside_job(const checks::Scope& scope, Finding& finding) {
  const std::string& id = finding.id;
  const bool chooses =
      id == "gid.index" || id == "net.lossless" || id.starts_with("peer.") || id.starts_with("soak.");
  if (finding.status != CheckStatus::fail || chooses || !scope.is_beside_job(finding.subject)) return;
  finding.status = CheckStatus::warn;
  finding.remedy += " " + scope.lists.front().variable + " leaves it out of this job.";
}

Rail rail_of(const checks::PortView& view) {
  const Reading<FabricKind> kind = checks::fabric_kind(view.device, view.port);
  Rail rail{.device = view.device.name,
            .port = view.port.number,
            .is_iwarp = kind.is(FabricKind::iw),
            .has_queue_pairs = !view.port.link_layer.is(LinkLayer::unspecified)};
  if (const Gid* gid = checks::best_or_local_gid(view.port)) rail.gid_index = gid->index;
  for (const Netdev* netdev : netdevs_of(view.port)) {
    if (!netdev->addresses || netdev->up.is(false)) continue;
    for (const IpAddress& ip : *netdev->addresses) {
      if (!ip.is_link_local()) rail.addresses.push_back({netdev->name, ip});
    }
  }
  return rail;
}

}  // namespace

std::span<const CheckInfo> check_catalogue() {
  static const std::vector<CheckInfo> infos = [] {
    std::vector<CheckInfo> list;
    for (const checks::CatalogueEntry& entry : checks::catalogue()) list.push_back(entry.info);
    return list;
  }();
  return infos;
}

bool check_matches(const std::string& pattern, std::string_view id) {
  return pattern == id.substr(0, id.find('.')) || glob_match(pattern, std::string(id));
}

bool CheckSettings::selects(std::string_view id) const {
  return (only.empty() || any_pattern_matches(only, id)) && !any_pattern_matches(skip, id);
}

std::vector<Finding> run_checks(const Snapshot& snapshot, const CheckSettings& settings) {
  const checks::Scope scope(snapshot, settings);
  std::vector<Finding> findings;
  for (const checks::CatalogueEntry& entry : checks::catalogue()) {
    if (!settings.selects(entry.info.id)) continue;
    const std::size_t first = findings.size();
    checks::Report report(entry.info.id, findings);
    run_one_check(entry, scope, report);
    for (Finding& finding : std::span(findings).subspan(first)) {
      finding.required = finding.required || entry.required || !settings.only.empty();
      soften_beside_job(scope, finding);
    }
  }
  return findings;
}

TrialPlan plan_trials(const Snapshot& snapshot, const CheckSettings& settings) {
  const checks::Scope scope(snapshot, settings);
  TrialPlan plan;
  for (const checks::PortView* view : scope.in_use) {
    if (view->owner.withheld) continue;
    plan.rails.push_back(rail_of(*view));
    if (std::ranges::count(plan.devices, view->device.name) == 0) plan.devices.push_back(view->device.name);
  }
  return plan;
}

CheckStatus overall_result(const std::vector<Finding>& findings) {
  CheckStatus result = CheckStatus::pass;
  for (const Finding& finding : findings) {
    if (finding.status == CheckStatus::fail) return CheckStatus::fail;
    if (finding.status == CheckStatus::unknown && finding.required) result = CheckStatus::unknown;
  }
  return result;
}

}  // namespace verbena
