#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

// IEEE 802.3 lets the lanes of one module differ by 4 to 5.5 dB from the brightest to the dimmest.
constexpr Threshold kBelowSiblings{"optical_power", "below_siblings_db", Threshold::rate, 4};

constexpr const char* kEnoughLight = "light within the module's limits";
constexpr const char* kDimFibre =
    "Clean the fibre at both ends, and reseat it. If the light stays low, replace the fibre, and then the "
    "module at the far end.";
constexpr const char* kWeakLaser = "Replace the module at this end, whose laser is out of range.";

std::string lanes_text(const std::vector<OpticalLane>& lanes, LightDirection direction) {
  std::vector<std::string> parts;
  const char* verb = direction == &OpticalLane::rx_dbm ? "receives" : "sends";
  for (const OpticalLane& lane : lanes)
    parts.push_back(fmt::format("lane {} {} {:.1f} dBm", lane.number, verb, *(lane.*direction)));
  return join(parts, ", ");
}

struct LightRule {
  LightDirection direction;
  std::optional<double> limit;
  bool is_low;
  bool is_alarm;
  const char* remedy;
};

std::optional<Outcome> beyond_limit(std::vector<OpticalLane> lanes, const LightRule& rule) {
  std::erase_if(lanes, [&rule](const OpticalLane& lane) {
    const std::optional<double>& dbm = lane.*rule.direction;
    return !rule.limit || !dbm || (rule.is_low ? *dbm >= *rule.limit : *dbm <= *rule.limit);
  });
  if (lanes.empty()) return std::nullopt;
  return (rule.is_alarm ? failed : warned)(
      lanes_text(lanes, rule.direction),
      fmt::format("{:.1f} dBm or {}, the module's {} limit", *rule.limit, rule.is_low ? "more" : "less",
                  rule.is_alarm ? "alarm" : "warning"),
      rule.remedy);
}

std::optional<Outcome> below_siblings(std::vector<OpticalLane> lanes, double most_db) {
  std::erase_if(lanes, [](const OpticalLane& lane) { return !lane.rx_dbm; });
  if (lanes.size() < 2) return std::nullopt;
  std::ranges::stable_sort(lanes, {}, &OpticalLane::rx_dbm);
  const double usual = *lanes[(lanes.size() + 1) / 2].rx_dbm;  // the median of the others
  if (usual <= kDarkDbm || usual - *lanes.front().rx_dbm < most_db) return std::nullopt;
  return warned(lanes_text({lanes.front()}, &OpticalLane::rx_dbm),
                fmt::format("within {:g} dB of the other lanes' {:.1f} dBm", most_db, usual), kDimFibre);
}

bool is_all_dark(const Transceiver& module, LightDirection direction) {
  return !module.lanes.empty() && std::ranges::all_of(module.lanes, [direction](const OpticalLane& lane) {
    return lane.*direction && *(lane.*direction) <= kDarkDbm;
  });
}

// Sound lasers run above their high warning, so only the high alarm counts for them.
std::optional<Outcome> light_trouble(const Transceiver& module, std::vector<OpticalLane> lanes,
                                     double most_db) {
  constexpr const char* kTooBright = "Use modules of one type at both ends, or add an attenuator.";
  const ModuleLimits& rx = module.rx_limits;
  const ModuleLimits& tx = module.tx_limits;
  // Lasers that are all dark, or a run of them, are switched off or not measured.
  const std::vector<OpticalLane> sending = lanes_in_use(module, &OpticalLane::tx_dbm);
  for (OpticalLane& lane : lanes) {
    if (is_all_dark(module, &OpticalLane::tx_dbm) || std::ranges::count(sending, lane) == 0)
      lane.tx_dbm.reset();
  }
  for (const LightRule& rule : {LightRule{&OpticalLane::rx_dbm, rx.low_alarm, true, true, kDimFibre},
                                {&OpticalLane::tx_dbm, tx.low_alarm, true, true, kWeakLaser},
                                {&OpticalLane::rx_dbm, rx.high_alarm, false, true, kTooBright},
                                {&OpticalLane::tx_dbm, tx.high_alarm, false, true, kWeakLaser},
                                {&OpticalLane::rx_dbm, rx.low_warning, true, false, kDimFibre},
                                {&OpticalLane::tx_dbm, tx.low_warning, true, false, kWeakLaser},
                                {&OpticalLane::rx_dbm, rx.high_warning, false, false, kTooBright}}) {
    if (auto outcome = beyond_limit(lanes, rule)) return outcome;
  }
  return below_siblings(lanes, most_db);
}

// With no link, a dark lane may be the cause. Only those that were dark before too are known to be spare.
std::vector<OpticalLane> lanes_needed(const Transceiver& now, const CableView& cable) {
  std::vector<OpticalLane> lanes = now.lanes;
  if (!cable.past || !cable.past->module || cable.past->module->lanes.empty()) return lanes;
  const std::vector<OpticalLane> before = lanes_in_use(*cable.past->module);
  std::erase_if(lanes, [&before](const OpticalLane& lane) {
    return std::ranges::count(before, lane.number, &OpticalLane::number) == 0;
  });
  return lanes;
}

// The link's own finding is the problem. This tells why, as far as the light shows.
std::optional<Outcome> light_of_lost_link(const CableView& cable, double most_db) {
  if (cable.netdev != nullptr && cable.netdev->up.is(false)) return std::nullopt;
  const Transceiver* now = cable.module();
  const bool is_dark = now != nullptr && is_all_dark(*now, &OpticalLane::rx_dbm);
  std::optional<Outcome> outcome =
      now != nullptr && !is_dark ? light_trouble(*now, lanes_needed(*now, cable), most_db) : std::nullopt;
  if (!outcome && cable.past && cable.past->module) {
    outcome = light_trouble(*cable.past->module, lanes_in_use(*cable.past->module), most_db);
    if (outcome) outcome->observed = "before the link fell: " + outcome->observed;
  }
  if (!outcome && is_dark) {
    outcome = advised(
        "no lane receives light", kEnoughLight,
        "Check that the switch port is enabled, and that the fibre is whole and plugged in at both ends.");
  }
  if (outcome) outcome = advised(outcome->observed, outcome->expected, outcome->remedy);
  return outcome;
}

std::optional<Outcome> judge_light(const CableView& cable, const Findings& findings) {
  const double most_db = findings.number(kBelowSiblings);
  if (!cable.has_link) return unread(cable.has_link.error(), "the state of the link", kEnoughLight);
  if (cable.is_down()) {
    auto outcome = light_of_lost_link(cable, most_db);
    return outcome ? inconclusive(std::move(*outcome)) : cannot_tell(findings);
  }
  const Reading<Transceiver>& read = cable.read->module;
  if (read.failed()) return undecided(read.error(), kEnoughLight);
  const Transceiver* module = cable.module();
  if (module == nullptr)
    return inconclusive(skipped(read ? "the link has only just come up" : read.error().text()));
  if (auto outcome = light_trouble(*module, lanes_in_use(*module), most_db)) return outcome;
  if (module->unread) return undecided(*module->unread, kEnoughLight);
  if (!findings.options.keeps_passes) return std::nullopt;
  if (module->lanes.empty())
    return skipped(module->is_copper ? "it is copper" : "the module measures no light");
  const auto margin = light_margin(*module);
  if (!margin) return skipped("the module gives no limits");
  return passed(fmt::format("the dimmest lane has {:.1f} dB to spare", margin->db), kEnoughLight);
}

void judge_optical_power(const NodeState& node, Findings& findings) {
  judge_cables(node, findings, [&findings](const CableView& cable) { return judge_light(cable, findings); });
}

}  // namespace

Fault optical_power() {
  return {.id = "cable.module",
          .alarm = "optical_power",
          .timing = kModuleTiming,
          .thresholds = {kBelowSiblings},
          .title = "Each module has enough light, is cool, and is the one that was there",
          .symptom = "Errors, and then a link that falls",
          .rule =
              "A link that is up fails when a lane's light is beyond its module's own alarm limit. It warns "
              "beyond the warning limit, or when a lane receives `below_siblings_db` less than the others. "
              "Sound lasers can run above their high warning, so that one is ignored. So are copper, lasers "
              "that all read dark, and the lanes that a breakout leaves dark: those beside an aligned run of "
              "1, 2 or 4 that have light. On a link that is down there is only advice, which names the lane.",
          .if_nothing = "no module was read",
          .judge = judge_optical_power};
}

}  // namespace verbena::faults
