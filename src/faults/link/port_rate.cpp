#include "derive/peers.hpp"
#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

constexpr Threshold kRateShare{"rate_degraded", "share", Threshold::fraction, 1.0};
constexpr const char* kRateRemedy =
    "Reseat or replace the cable, and check the speed and width that the switch port allows. If the lower "
    "rate is meant, give it in an --expect file.";

bool is_like(const PortView& a, const PortView& b) {
  return a.role == b.role && a.port.link_layer.optional() == b.port.link_layer.optional() &&
         a.device.driver.optional() == b.device.driver.optional() &&
         a.device.model.optional() == b.device.model.optional() &&
         (a.peer_group == b.peer_group || a.device.board_id.optional() == b.device.board_id.optional()) &&
         a.port.bond.has_value() == b.port.bond.has_value();
}

Outcome judge_rate(const NodeState& node, const PortView& view, const PortView& fastest, double share) {
  // Rates are decimal text, and a bond's is a sum of them.
  const auto is_below = [share](double gbps, double usual) { return gbps + 1e-6 < usual * share; };
  const auto text = [](double gbps) { return fmt::format("{:g} Gb/s", gbps); };
  if (view.expected != nullptr && view.expected->rate_gbps) {
    const std::string expected = text(*view.expected->rate_gbps) + " or more";
    const Reading<double>& rate = view.capacity_gbps ? view.capacity_gbps : view.port.rate_gbps;
    if (!rate) return undecided(rate.error(), expected, true);
    return is_below(*rate, *view.expected->rate_gbps) ? failed(text(*rate), expected, kRateRemedy)
                                                      : passed(text(*rate), expected);
  }
  if (!view.full_gbps) return unread(view.full_gbps.error(), "the rate", "the rate of like ports");
  const double rate = *view.full_gbps;
  if (view.role == Role::fabric && is_below(rate, *fastest.full_gbps)) {
    const auto& peers = node.peers(view);
    const auto faster = std::ranges::count_if(peers, [&](const PortView* peer) {
      return peer->is_active() && peer->full_gbps && is_below(rate, *peer->full_gbps);
    });
    const bool serves_gpu =
        view.owner.pci.is_beside_gpu() || (view.owner.pci.gpu_distance && peers.size() >= kManyRails);
    const bool is_sure = serves_gpu && 2 * faster > std::ssize(peers);
    return (is_sure ? failed : warned)(
        text(rate), fmt::format("{}, as {} has", text(*fastest.full_gbps), fastest.name), kRateRemedy);
  }
  if (is_below(rate, view.past.best_gbps.value_or(0)))
    return warned(text(rate), text(*view.past.best_gbps) + ", as it had", kRateRemedy);
  return passed(text(rate), "the rate of like ports");
}

void judge_port_rate(const NodeState& node, Findings& findings) {
  std::vector<const PortView*> fastest;  // of each kind
  const auto fastest_like = [&fastest](const PortView* view) -> const PortView*& {
    const auto found =
        std::ranges::find_if(fastest, [view](const PortView* other) { return is_like(*view, *other); });
    return found != fastest.end() ? *found : fastest.emplace_back(view);
  };
  for (const PortView* view : node.active) {
    if (const PortView*& best = fastest_like(view); view->full_gbps.optional() > best->full_gbps.optional())
      best = view;
  }
  for (const PortView* view : node.active)
    findings.add(*view, judge_rate(node, *view, *fastest_like(view), findings.number(kRateShare)));
}

}  // namespace

Fault port_rate() {
  return {.id = "port.rate",
          .alarm = "rate_degraded",
          .thresholds = {kRateShare},
          .title = "Each link runs at its rate",
          .symptom = "A slow job",
          .rule =
              "A link fails below `share` of the inventory's rate; a faster one passes. With no inventory, a "
              "rail beside a GPU, or one of four on a GPU node, fails when most of its peers are faster, "
              "since the slowest rail sets a "
              "job's pace. Any other fabric port warns when it is slower than one of the same model, and any "
              "port when it is slower than the agent has seen it.",
          .if_nothing = "no active port",
          .judge = judge_port_rate};
}

}  // namespace verbena::faults
