#include <array>

#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

struct TrafficClass {
  std::string variable;  // empty for the default
  unsigned dscp = 0;
  unsigned service_level = 0;
};

std::vector<TrafficClass> traffic_classes(const NodeState& node, const PortView& view) {
  static constexpr std::array<std::pair<const char*, const char*>, 3> kVariables{
      {{"NCCL_IB_TC", "NCCL_IB_SL"},
       {"NVSHMEM_IB_TRAFFIC_CLASS", "NVSHMEM_IB_SL"},
       {"UCX_IB_TRAFFIC_CLASS", "UCX_IB_SL"}}};
  const auto number = [&node](const char* name) {
    const JobSetting* setting = node.job.find(name);
    return setting != nullptr ? number_in(*setting) : std::nullopt;
  };
  std::vector<TrafficClass> classes;
  bool any_set = false;
  for (const auto& [class_variable, level_variable] : kVariables) {
    const auto traffic_class = number(class_variable);
    const auto level = number(level_variable);
    any_set = any_set || traffic_class || level;
    if ((!traffic_class && !level) || !node.library_uses(class_variable, view)) continue;
    const char* variable = traffic_class ? class_variable : level_variable;
    classes.push_back({fmt::format("{}={}", variable, *number(variable)),
                       static_cast<unsigned>((traffic_class.value_or(0) & 0xFFU) >> 2U),
                       static_cast<unsigned>(level.value_or(0) & 7U)});
  }
  if (!any_set) classes.emplace_back();
  return classes;
}

// A NIC with no DSCP table takes the priority from the service level.
unsigned priority_of(const NetdevQos& qos, const TrafficClass& traffic) {
  if (qos.dscp_priorities.empty()) return traffic.service_level;
  const auto found = qos.dscp_priorities.find(traffic.dscp);
  return found == qos.dscp_priorities.end() ? 0 : found->second;
}

bool has_pfc(const NetdevQos& qos, unsigned priority) {
  return std::ranges::count(priorities_in(qos.pfc_priorities), priority) > 0;
}

std::string lossless_remedy(const NetdevQos& qos, const std::string& netdev, unsigned priority) {
  for (const auto& [dscp, mapped] : qos.dscp_priorities) {
    if (!has_pfc(qos, mapped)) continue;
    return fmt::format(
        "Use your fabric's lossless traffic class; on {}, {} (DSCP {}) maps to priority {}, with PFC.",
        netdev, dscp << 2U, dscp, mapped);
  }
  return fmt::format(
      "Map the class to a priority with PFC (`dcb app add dev {0} dscp-prio DSCP:PRIORITY`), or "
      "run `dcb pfc set dev {0} prio-pfc {1}:on` and do the same on the switch.",
      netdev, priority);
}

Outcome judge_class(const NetdevQos& qos, const std::string& netdev, const TrafficClass& traffic) {
  constexpr const char* kExpected = "a priority with PFC";
  const bool chosen = !traffic.variable.empty();
  if (!chosen && qos.pfc_priorities == 0) return skipped("PFC is off, and no traffic class is set");
  const unsigned priority = priority_of(qos, traffic);
  const std::string observed =
      fmt::format("{} (DSCP {}) gets priority {} on {}", chosen ? traffic.variable : "the default class",
                  traffic.dscp, priority, netdev);
  if (has_pfc(qos, priority)) return passed(observed, kExpected);
  // A fabric may be lossy by design, and a job may choose its class in ways that do not show here.
  return (!chosen || qos.pfc_priorities == 0 ? advised : failed)(observed + ", which has no PFC", kExpected,
                                                                 lossless_remedy(qos, netdev, priority));
}

void judge_lossless_class(const NodeState& node, Findings& findings) {
  if (!node.options.for_caller) return;
  for (const PortView* view : node.in_use) {
    if (findings.if_link_layer_unread(*view) || !view->is_roce()) continue;
    for (const Netdev* netdev : cabled_netdevs(view->port)) {
      const Reading<NetdevQos> qos = qos_of(node, *netdev);
      if (qos.failed()) findings.add(*view, undecided(qos.error(), "a priority with PFC") | Blame::caller);
      if (!qos) continue;
      for (const TrafficClass& traffic : traffic_classes(node, *view))
        findings.add(*view, judge_class(*qos, netdev->name, traffic) | Blame::caller);
    }
  }
}

}  // namespace

Fault lossless_class() {
  return {.id = "net.lossless",
          .chooses_ports = true,
          .title = "The job's traffic class has PFC",
          .symptom = "Stalls under load",
          .rule =
              "The DSCP is taken from NCCL_IB_TC, NVSHMEM_IB_TRAFFIC_CLASS or UCX_IB_TRAFFIC_CLASS. The "
              "caller fails when DCB maps it to a priority without PFC. There is only advice when PFC is off "
              "altogether, or no class is set.",
          .if_nothing = "no active RoCE port has DCB settings that this source gives",
          .judge = judge_lossless_class};
}

}  // namespace verbena::faults
