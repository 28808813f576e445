#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "faults/rules.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kRoutableGid = "a routable RoCE v2 GID";

std::string describe_gid(const Gid& gid) {
  return fmt::format("index {} is {}{}", gid.index, gid.address(), gid.netdev ? " on " + *gid.netdev : "");
}

std::string address_remedy(const Port& port) {
  const std::string netdev = top_netdev(port) != nullptr ? top_netdev(port)->name : "NETDEV";
  return fmt::format("Give the port an address: `ip address add ADDRESS/PREFIX dev {}`.", netdev);
}

// The reason why an entry whose name starts so ("gids[3]", or any with "gids[") could not be read.
const Error* unread_entry(const Port& port, const std::string& start) {
  const auto found = std::ranges::find_if(
      port.attributes, [&](const Attribute& entry) { return entry.name.starts_with(start) && !entry.value; });
  return found == port.attributes.end() ? nullptr : &found->value.error();
}

Outcome judge_gid_table(const Port& port) {
  if (!port.gids) return unread(port.gids.error(), "GIDs", kRoutableGid);
  if (const Gid* best = best_gid(port)) return passed(describe_gid(*best), kRoutableGid);
  if (const Error* reason = unread_entry(port, "gids[")) return undecided(*reason, kRoutableGid);
  bool has_v1 = false;
  for (const Gid& gid : *port.gids) {
    if (gid.is_link_local()) continue;
    if (!gid.type) return unread(gid.type.error(), "the GIDs' types", kRoutableGid);
    has_v1 = true;
  }
  if (has_v1) {
    return failed("only RoCE v1 GIDs are routable", kRoutableGid,
                  "Turn RoCE v2 on in the driver or firmware.");
  }
  return failed(port.gids->empty() ? "no GID" : "only link-local GIDs", kRoutableGid, address_remedy(port));
}

std::string index_remedy(const JobSetting& setting, const Port& port) {
  const Gid* best = best_gid(port);
  if (best == nullptr) return address_remedy(port);
  return fmt::format("Set {}={} ({}){}, or unset it so that the library chooses.", setting.name, best->index,
                     best->address(), setting.file.empty() ? "" : " in " + setting.file);
}

Outcome judge_gid_index(const JobSetting& setting, std::uint64_t index, const PortView& view) {
  const Port& port = view.port;
  if (!port.gids) return unread(port.gids.error(), "GIDs", kRoutableGid);
  if (const Error* reason = unread_entry(port, fmt::format("gids[{}]", index)))
    return undecided(*reason, kRoutableGid);
  const std::string given = fmt::format("{}={}", setting.name, index);
  const auto gid = std::ranges::find(*port.gids, index, &Gid::index);
  if (!view.is_roce()) {
    if (gid != port.gids->end()) return passed(given + ": " + describe_gid(*gid), "an entry in use");
    Outcome outcome =
        failed(given + " is empty", "an entry in use", "Unset " + setting.name + " on InfiniBand.");
    // Within one InfiniBand subnet, NCCL addresses by LID.
    if (!setting.name.starts_with("UCX_")) outcome.status = CheckStatus::warn;
    return outcome;
  }
  if (gid != port.gids->end() && !gid->type) return unread(gid->type.error(), "the GID's type", kRoutableGid);
  const char* fault = gid == port.gids->end()     ? "empty"
                      : *gid->type == GidType::v1 ? "RoCE v1"
                      : gid->is_link_local()      ? "link-local"
                                                  : nullptr;
  if (fault == nullptr) return passed(setting.name + ": " + describe_gid(*gid), kRoutableGid);
  return failed(fmt::format("{} is {}", given, fault), kRoutableGid, index_remedy(setting, port));
}

}  // namespace

void gid_usable(const Scope& scope, Report& report) {
  for (const PortView* view : scope.in_use) {
    report.if_link_layer_unread(*view);
    if (view->is_roce()) report.add(*view, judge_gid_table(view->port));
  }
  report.if_empty("no active RoCE port");
}

void gid_index(const Scope& scope, Report& report) {
  for (const char* variable : {"NCCL_IB_GID_INDEX", "NVSHMEM_IB_GID_INDEX", "UCX_IB_GID_INDEX"}) {
    const JobSetting* setting = scope.setting(variable);
    if (setting == nullptr || trim(setting->value) == "-1" || to_lower(setting->value) == "auto") continue;
    const auto index = number_in(*setting);
    if (!index) {
      report.add(variable, failed(quoted_text(setting->value), "a number",
                                  fmt::format("Unset {}, or take it from `verbena env`.", variable)));
      continue;
    }
    for (const PortView* view : scope.in_use) {
      if (!scope.library_uses(variable, *view) || report.if_link_layer_unread(*view)) continue;
      report.add(*view, judge_gid_index(*setting, *index, *view));
    }
  }
  report.if_empty("no GID index is set for an active port");
}

}  // namespace verbena::checks
