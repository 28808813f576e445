#include "agent/barad/barad_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "derive/counters.hpp"
#include "model/resource_set.hpp"

namespace verbena::barad {
namespace {

constexpr int kLinkAlarmId = 1118;
constexpr std::string_view kChipPrefix = "npu";

struct RateName {
  std::string_view name;
  std::string_view counter;
  double scale = 1;
};

// The names are those of barad's Mellanox collector, whatever they hold here: "prio5" is all priorities, and
// "bytes" are bits.
constexpr std::array<RateName, 13> kRateNames{{
    {"rdma_outtraffic", "hccn/mac_tx_total_oct_num", 8},
    {"rdma_intraffic", "hccn/mac_rx_total_oct_num", 8},
    {"tx_prio5_bytes", "hccn/mac_tx_total_oct_num", 8},
    {"rx_prio5_bytes", "hccn/mac_rx_total_oct_num", 8},
    {"rdma_outpkg", "hccn/mac_tx_total_pkt_num"},
    {"rdma_inpkg", "hccn/mac_rx_total_pkt_num"},
    {"tx_prio5_packets", "hccn/mac_tx_total_pkt_num"},
    {"rx_prio5_packets", "hccn/mac_rx_total_pkt_num"},
    {"tx_prio5_pause", "hccn/mac_tx_pfc_pkt_num"},
    {"rx_prio5_pause", "hccn/mac_rx_pfc_pkt_num"},
    {"rp_cnp_handled", "hccn/roce_rx_cnp_pkt_num"},
    {"out_of_sequence", "hccn/roce_out_of_order_num"},
    {"rx_crc_errors_phy", "hccn/roce_verification_err_num"},
}};

template <class T>
void add_value(JsonWriter& batch, std::string_view name, const std::optional<T>& value) {
  if (value) batch.begin_object().field("name", name).field("value", *value).end();
}

std::optional<std::int64_t> whole_measurement(const Port& port, std::string_view name) {
  const auto found = std::ranges::find(port.measurements, name, &Measurement::name);
  if (found == port.measurements.end() || !found->value) return std::nullopt;
  return static_cast<std::int64_t>(*found->value);
}

void add_rates(JsonWriter& batch, const Port& port) {
  const auto trends = raw_trends(port.counters, port.earlier ? &*port.earlier : nullptr);
  for (const RateName& rate : kRateNames) {
    const auto trend = std::ranges::find(trends, rate.counter, &RawTrend::name);
    if (trend == trends.end()) continue;
    add_value(batch, rate.name,
              trend->per_second.map([&](double value) { return value * rate.scale; }).optional());
  }
}

void add_objects(JsonWriter& batch, const Snapshot& snapshot, const Device& device) {
  const DeviceResources* resources =
      snapshot.resources ? snapshot.resources->find_device(device.name) : nullptr;
  if (resources == nullptr) return;
  for (const auto kind : {ResourceKind::qp, ResourceKind::cq, ResourceKind::mr, ResourceKind::pd}) {
    add_value(batch, fmt::format("{}_num", to_string(kind)), resources->counts[kind].optional());
  }
}

void add_states(JsonWriter& batch, const Port& port) {
  if (const Counter* downs = port.counters.find("hccn/link_down_count")) {
    add_value(batch, "link_events_down_phy", downs->value.optional());
  }
  add_value(batch, "link_state",
            port.state.map([](PortState state) { return state == PortState::active ? 1 : 0; }).optional());
  if (port.netdev) add_value(batch, "active_mtu", port.netdev->mtu.optional());
  add_value(batch, "dcqcn_enable", whole_measurement(port, "dcqcn_enabled"));
  add_value(batch, "bonding_mode", whole_measurement(port, "udp_source_port"));
  const auto health = whole_measurement(port, "net_health_code");
  add_value(batch, "bond_dev_order", health);
  if (health) add_value(batch, "bond_duplicate_ip_dect", std::optional(*health == 0 ? 0 : 1));
}

std::optional<std::uint64_t> firmware_number(const Device& device) {
  if (!device.firmware) return std::nullopt;
  std::string digits = *device.firmware;
  std::erase(digits, '.');
  return parse_uint(digits);
}

std::optional<std::uint64_t> traffic_class_of(const Port& port, const BaradConfig& config) {
  const Attribute* found = find_attribute(port.attributes, "traffic_class");
  if (found != nullptr && found->value) return parse_uint(*found->value);
  return config.traffic_class;
}

template <class T>
bool was_asked(const Reading<T>& reading) {
  return reading.known() || reading.error().cause != Cause::not_read;
}

// The first sample comes some seconds before the labels do.
bool has_labels(const Device& device) {
  const Port& port = device.ports.front();
  return port.netdev && was_asked(port.netdev->addresses) && (was_asked(device.pci) || device.failure);
}

// As npu-smi spells a bus id, without its domain: C1:00.0.
std::string bus_id(const std::string& pci_address) {
  std::string id = pci_address.substr(pci_address.starts_with("0000:") ? 5 : 0);
  for (char& letter : id) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return id;
}

void refresh_labels(const Device& device, ChipLabels& labels) {
  const auto& addresses = device.ports.front().netdev->addresses;
  if (addresses) labels.address = addresses->empty() ? "0" : addresses->front().address;
  const Attribute* serial = find_attribute(device.attributes, "pcie_serial");
  if (serial != nullptr && serial->value) labels.serial = *serial->value;
  if (device.pci) labels.bus_id = bus_id(device.pci->link.address);
}

// A chip that has vanished has lost its link too.
bool is_link_alarm(const AlarmEvent& event) {
  const Alarm& alarm = event.alarm;
  const bool of_a_chip = alarm.device.starts_with(kChipPrefix) && alarm.device_key == "name:" + alarm.device;
  return of_a_chip && event.change != AlarmChange::resolved &&
         (alarm.rule == "link_down" || alarm.rule == "device_gone");
}

std::int64_t unix_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

// 2026-01-31 03:12:00+0800
std::string local_time_text(WallTime time) {
  const std::time_t seconds = unix_seconds(time);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S%z", &parts)};
}

std::string or_zero(const std::string& text) { return text.empty() ? "0" : text; }

}  // namespace

LineMaker::Lines LineMaker::update(const Round& round) {
  const Snapshot& snapshot = *round.snapshot;
  Lines lines;
  for (const Device& device : snapshot.devices) {
    if (!device.driver.is("ascend") || device.ports.empty() || !has_labels(device)) continue;
    SeenChip& chip = seen(device.name);
    refresh_labels(device, chip.labels);
    const MonoTime sample = device.ports.front().counters.time;
    if (std::exchange(chip.written_sample, sample) != sample)
      lines.batches += batch_line(snapshot, device, chip.labels);
  }
  std::ranges::copy_if(round.events, std::back_inserter(waiting_), is_link_alarm);
  std::erase_if(waiting_, [&](const AlarmEvent& event) {
    const std::string& name = event.alarm.device;
    if (!chips_.contains(name) && snapshot.find_device(name) != nullptr) return false;
    lines.alarms += alarm_line(event, seen(name).labels);
    return true;
  });
  return lines;
}

LineMaker::SeenChip& LineMaker::seen(const std::string& device_name) {
  SeenChip& chip = chips_[device_name];
  chip.labels.name = "bond" + device_name.substr(kChipPrefix.size());
  return chip;
}

std::string LineMaker::batch_line(const Snapshot& snapshot, const Device& device,
                                  const ChipLabels& labels) const {
  const Port& port = device.ports.front();
  JsonWriter json(JsonWriter::Layout::one_line);
  json.begin_document()
      .field("timestamp", unix_seconds(snapshot.time - std::chrono::duration_cast<WallTime::duration>(
                                                           snapshot.monotonic - port.counters.time)))
      .field("namespace", "qce/cvm");
  json.begin_object("dimension")
      .field("name", labels.name)
      .field("vmip", or_zero(config_.vmip))
      .field("uuid", or_zero(config_.uuid))
      .field("rdma_ip", labels.address)
      .field("serial", labels.serial)
      .field("rdma_bdf", labels.bus_id)
      .end();
  json.begin_array("batch");
  add_rates(json, port);
  add_objects(json, snapshot, device);
  add_states(json, port);
  add_value(json, "traffic_class", traffic_class_of(port, config_));
  add_value(json, "fw_ver", firmware_number(device));
  return json.finish();
}

std::string LineMaker::alarm_line(const AlarmEvent& event, const ChipLabels& labels) const {
  JsonWriter json(JsonWriter::Layout::one_line);
  json.begin_document()
      .field("AlarmId", kLinkAlarmId)
      .field("EventName", "link_state")
      .field("FaultType", "Hardware")
      .field("FaultDesc", "rdma bond link_state")
      .field("AlarmTime", local_time_text(event.time))
      .field("DeviceId", "")
      .field("DeviceName", labels.name)
      .field("Slot", labels.bus_id)
      .field("SN", labels.serial);
  const std::array<std::pair<std::string_view, std::string>, 6> dimensions{{{"Uuid", or_zero(config_.uuid)},
                                                                            {"BondMac", "0"},
                                                                            {"EthMac", "0"},
                                                                            {"RdmaIp", labels.address},
                                                                            {"Bdf", labels.bus_id},
                                                                            {"Sn", labels.serial}}};
  json.begin_array("Dimensions");
  for (const auto& [key, value] : dimensions)
    json.begin_object().field("Key", key).field("Value", value).end();
  return json.finish();
}

}  // namespace verbena::barad
