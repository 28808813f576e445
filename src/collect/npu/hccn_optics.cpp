#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "collect/npu/hccn_output.hpp"

namespace verbena::npu {
namespace {

constexpr unsigned kMostOpticalLanes = 8;

struct OpticalGauge {
  std::string_view key;  // for each lane, its number follows
  bool per_lane;
  std::string_view unit;  // as printed
  double per_base_unit;
  std::string_view name;
  std::string_view help;
};

constexpr std::array<OpticalGauge, 15> kOpticalGauges{{
    {"temperature", false, "C", 1, "temperature_celsius", "Temperature of the optical module"},
    {"temp high thres", false, "C", 1, "temperature_high_limit_celsius", "The module's highest temperature"},
    {"temp low thres", false, "C", 1, "temperature_low_limit_celsius", "The module's lowest temperature"},
    {"vcc", false, "mV", 1000, "supply_volts", "Supply voltage of the optical module"},
    {"vcc high thres", false, "mV", 1000, "supply_high_limit_volts", "The module's highest supply voltage"},
    {"vcc low thres", false, "mV", 1000, "supply_low_limit_volts", "The module's lowest supply voltage"},
    {"tx power", true, "mW", 1000, "transmit_power_watts", "Optical power sent"},
    {"txpower high thres", false, "mW", 1000, "transmit_power_high_limit_watts", "The most power to send"},
    {"txpower low thres", false, "mW", 1000, "transmit_power_low_limit_watts", "The least power to send"},
    {"rx power", true, "mW", 1000, "receive_power_watts", "Optical power received"},
    {"rxpower high thres", false, "mW", 1000, "receive_power_high_limit_watts", "The most power to receive"},
    {"rxpower low thres", false, "mW", 1000, "receive_power_low_limit_watts", "The least power to receive"},
    {"tx bias", true, "mA", 1000, "transmit_bias_amperes", "Bias current of the laser"},
    {"host snr lane", true, "dB", 1, "host_snr_decibels", "Signal-to-noise ratio on the host's side"},
    {"media snr lane", true, "dB", 1, "media_snr_decibels", "Signal-to-noise ratio on the fibre's side"},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kOpticalTexts{{
    {"vendor name", "optical_vendor"},
    {"vendor part number", "optical_part_number"},
    {"vendor serial number", "optical_serial"},
    {"xsfp identifier", "optical_type"},
    {"xsfp wave length", "optical_wavelength"},
    {"tx los flag", "optical_transmit_loss_of_signal"},
    {"rx los flag", "optical_receive_loss_of_signal"},
    {"tx lol flag", "optical_transmit_loss_of_lock"},
    {"rx lol flag", "optical_receive_loss_of_lock"},
}};

// The unit shows that the number before it is whole.
Reading<double> optical_value(const Reply& reply, const Reply::Field& field, const OpticalGauge& gauge) {
  const auto words = split_words(field.value);
  const auto number = words.size() == 2 && words[1] == gauge.unit ? parse_double(words[0]) : std::nullopt;
  if (!number) return reply.why_unreadable(field.key);
  return *number / gauge.per_base_unit;
}

void add_optical_gauge(const Reply& reply, const OpticalGauge& gauge, std::optional<unsigned> lane,
                       Port& port) {
  const Reply::Field* field =
      reply.find(lane ? fmt::format("{}{}", gauge.key, *lane) : std::string(gauge.key));
  if (field == nullptr) return;
  port.measurements.push_back({.name = fmt::format("optical_{}", gauge.name),
                               .help = std::string(gauge.help),
                               .lane = lane,
                               .value = optical_value(reply, *field, gauge)});
}

Reading<double> module_presence(const Reply& reply) {
  const auto word = reply.word("present");
  if (word.is("not present") || reply.says("module is not present")) return 0.0;
  if (word.is("present")) return 1.0;
  return reply.why_unreadable("present");
}

// hccn_tool gives one pair of limits. They are those that modules usually warn at, so they fail no chip.
Reading<Transceiver> module_of_port(const Port& port) {
  const auto measured = [&port](const std::string& name, std::optional<unsigned> lane = {}) {
    const auto found = std::ranges::find_if(port.measurements, [&](const Measurement& one) {
      return one.lane == lane && one.name == "optical_" + name;
    });
    return found != port.measurements.end() ? found->value : Reading<double>();
  };
  const auto dbm = [&measured](const std::string& name, std::optional<unsigned> lane = {}) {
    return measured(name, lane).map([](double watts) { return dbm_of_milliwatts(watts * 1000); }).optional();
  };
  const auto text = [&port](std::string_view name) {
    return attribute_value(port.attributes, name).optional().value_or("");
  };
  const auto limits = [](std::optional<double> high, std::optional<double> low) {
    return high > low ? ModuleLimits{.high_warning = high, .low_warning = low} : ModuleLimits();
  };
  const Reading<double> present = measured("present");
  if (!present) return present.error();
  if (*present == 0) return Error{Cause::unsupported, "hccn_tool finds no optical module"};
  Transceiver module{
      .vendor = text("optical_vendor"),
      .part = text("optical_part_number"),
      .serial = text("optical_serial"),
      .celsius = measured("temperature_celsius").optional(),
      .celsius_limits = limits(measured("temperature_high_limit_celsius").optional(),
                               measured("temperature_low_limit_celsius").optional()),
      .rx_limits = limits(dbm("receive_power_high_limit_watts"), dbm("receive_power_low_limit_watts")),
      .tx_limits = limits(dbm("transmit_power_high_limit_watts"), dbm("transmit_power_low_limit_watts"))};
  for (unsigned index = 0; index < kMostOpticalLanes; ++index) {
    const OpticalLane lane{index + 1, dbm("receive_power_watts", index), dbm("transmit_power_watts", index)};
    if (lane.rx_dbm || lane.tx_dbm) module.lanes.push_back(lane);
  }
  return module;
}

}  // namespace

void read_optics(const Reply& reply, ChipReadings& readings) {
  Port& port = readings.port;
  const auto is_optical = [](const auto& item) { return item.name.starts_with("optical_"); };
  std::erase_if(port.measurements, is_optical);
  std::erase_if(port.attributes, is_optical);
  port.measurements.push_back({.name = "optical_present",
                               .help = "1 if an optical module is plugged in",
                               .value = module_presence(reply)});
  for (const OpticalGauge& gauge : kOpticalGauges) {
    if (!gauge.per_lane) add_optical_gauge(reply, gauge, std::nullopt, port);
    for (unsigned lane = 0; gauge.per_lane && lane < kMostOpticalLanes; ++lane) {
      add_optical_gauge(reply, gauge, lane, port);
    }
  }
  for (const auto& [key, name] : kOpticalTexts) {
    const Reply::Field* field = reply.find(key);
    if (field != nullptr && field->value != "NA")
      set_attribute(port.attributes, name, reply.text(key).map(printable));
  }
  readings.cables = std::make_shared<std::vector<Cable>>(
      1, Cable{.was_up = port.state.is(PortState::active), .module = module_of_port(port)});
}

}  // namespace verbena::npu
