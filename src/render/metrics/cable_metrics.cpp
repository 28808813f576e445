#include "render/metrics/node_metrics.hpp"

namespace verbena {
namespace {

// `member` is there only on a bond.
class CableFamilies {
 public:
  explicit CableFamilies(MetricWriter& metrics)
      : info_(
            metrics.gauge("verbena_module_info", "device, port, member, vendor, part, serial",
                          "The module in the port's cage. Always 1. On a bond, `member` names the netdev.")),
        heat_(metrics.gauge("verbena_module_temperature_celsius", kCable, "The module's temperature.")),
        rx_(metrics.gauge("verbena_module_receive_power_dbm", kLane, "The light that a lane receives.")),
        tx_(metrics.gauge("verbena_module_transmit_power_dbm", kLane, "The light that a lane sends.")),
        margin_(metrics.gauge("verbena_module_light_margin_decibels", kCable,
                              "How far the dimmest lane in use is above the module's lowest limit.")),
        ber_(metrics.gauge("verbena_port_corrected_bit_error_ratio", kCable,
                           "The share of received bits that FEC corrected.")),
        far_(metrics.gauge("verbena_port_neighbour_info", "device, port, member, neighbour, neighbour_port",
                           "The far end of the cable, as last seen. Always 1.")) {}

  void add(const Labels& labels, const CableView& cable) const {
    ber_.add(labels, cable.ber);
    if (const Neighbour* far = cable.far_end())
      far_.add(labels.with("neighbour", far->switch_text()).add("neighbour_port", far->port), 1);
    const Reading<Transceiver>& module = cable.read->module;
    if (!module) return;
    info_.add(labels.with("vendor", module->vendor).add("part", module->part).add("serial", module->serial),
              1);
    heat_.add(labels, module->celsius);
    if (const auto margin = light_margin(*module)) margin_.add(labels, margin->db);
    for (const OpticalLane& lane : module->lanes) {
      const Labels its = labels.with("lane", std::to_string(lane.number));
      rx_.add(its, lane.rx_dbm);
      tx_.add(its, lane.tx_dbm);
    }
  }

 private:
  static constexpr std::string_view kCable = "device, port, member";
  static constexpr std::string_view kLane = "device, port, member, lane";

  MetricFamily& info_;
  MetricFamily& heat_;
  MetricFamily& rx_;
  MetricFamily& tx_;
  MetricFamily& margin_;
  MetricFamily& ber_;
  MetricFamily& far_;
};

}  // namespace

void add_cable_metrics(MetricWriter& metrics, const NodeState& node) {
  const CableFamilies families(metrics);
  for (const PortView& view : node.ports) {
    for (const CableView& cable : view.cables) {
      Labels labels{{"device", view.device.name}, {"port", std::to_string(view.port.number)}};
      if (!cable.read->member.empty()) labels.add("member", cable.read->member);
      families.add(labels, cable);
    }
  }
}

}  // namespace verbena
