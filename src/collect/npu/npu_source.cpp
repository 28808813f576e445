#include "base/units.hpp"
#include "collect/npu/chip_schedule.hpp"
#include "collect/source.hpp"
#include "model/resource_set.hpp"

namespace verbena::npu {
namespace {

Error not_on_an_npu() { return {Cause::unsupported, "an Ascend chip does not report it"}; }

void describe_board(const Board& board, Device& device) {
  device.firmware = board.firmware;
  device.serial = board.serial;
  device.description = board.product;
  device.board_id = board.board_id;
  device.hardware_revision = board.pcb_revision;
  set_attribute(device.attributes, "driver_version", board.driver_version);
}

void mark_what_verbs_would_tell(Device& device) {
  const Error reason = not_on_an_npu();
  device.node_guid = device.system_image_guid = device.verbs_node = reason;
  device.limits = reason;
  Port& port = device.ports.front();
  port.guid = port.rate_detail = reason;
  port.lid = port.lmc = port.sm_lid = port.sm_sl = port.capability_mask = reason;
  port.active_mtu = port.max_mtu = reason;
  port.gids = reason;
  port.pkeys = reason;
}

// While a lane is stuck, the last sample is not the present.
ChipReport report_of(const Chip& chip, const Lanes& lanes) {
  const auto latest = chip.report();
  ChipReport report = latest ? *latest : ChipReport{};
  if (!lanes.stuck(kCycleJob, chip.name()) && !lanes.stuck(kPlaceJob, chip.name())) return report;
  report.failure =
      Error{Cause::timed_out, chip.is_reading_place() ? "no answer from its PCI function" : "no answer"};
  report.readings.port.counters = {};
  for (const Query& query : hccn_queries()) {
    if (!query.is_setting()) query.read(Reply(*report.failure), report.readings);
  }
  return report;
}

Device device_of(const ScheduledChip& member, ChipReport& report) {
  const Chip& chip = *member.chip;
  // The physical id belongs to the slot and is known before the PCI address, so it is the steadier key.
  Device device{.name = chip.name(),
                .key = "name:" + chip.name(),
                .in_kernel = false,
                .driver = std::string("ascend"),
                .node_type = std::string("ca"),
                .model = member.listed.model,
                .attributes = {{"card", std::to_string(member.listed.card)},
                               {"chip", std::to_string(member.listed.index)},
                               {"health", member.listed.health}},
                .failure = report.failure,
                .cables = report.failure ? nullptr : report.readings.cables};
  device.ports.push_back(std::move(report.readings.port));
  set_attribute(device.ports.front().attributes, "traffic_class", member.traffic_class);
  mark_what_verbs_would_tell(device);
  if (const auto board = chip.board()) describe_board(*board, device);
  if (const auto place = chip.place()) {
    device.pci = place->pci;
    set_attribute(device.attributes, "pcie_serial", place->pcie_serial);
  }
  return device;
}

DeviceResources resources_of(const Device& device, const ChipReadings& readings) {
  DeviceResources resources{.name = device.name, .key = device.key, .time = readings.active_time};
  resources.counts.values.fill(not_on_an_npu());
  resources.counts[ResourceKind::pd] = readings.active.pd;
  resources.counts[ResourceKind::mr] = readings.active.mr;
  resources.counts[ResourceKind::cq] = readings.active.cq;
  resources.counts[ResourceKind::qp] = readings.active.qp;
  return resources;
}

class NpuSource final : public Source {
 public:
  explicit NpuSource(const CollectOptions& options) : schedule_(std::make_shared<ChipSchedule>(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    wants_counts_ = wants_counts_ || has(parts, Parts::resource_counts | Parts::owners);
    schedule_->start(parts, lanes);
  }

  void fill(Snapshot& snapshot, const Lanes& lanes) override {
    const ChipSchedule::View view = schedule_->view();
    if (view.members.empty() && !view.doubt) return;
    if (view.doubt) snapshot.discovery_problems.push_back({kListingJob, view.doubt->text()});
    ResourceSet resources = snapshot.resources ? *snapshot.resources : ResourceSet{};
    for (const ScheduledChip& member : view.members) {
      ChipReport report = report_of(*member.chip, lanes);
      snapshot.devices.push_back(device_of(member, report));
      resources.devices.push_back(resources_of(snapshot.devices.back(), report.readings));
    }
    if (wants_counts_) snapshot.resources = std::make_shared<const ResourceSet>(std::move(resources));
  }

 private:
  std::shared_ptr<ChipSchedule> schedule_;
  bool wants_counts_ = false;
};

}  // namespace
}  // namespace verbena::npu

namespace verbena {

std::unique_ptr<Source> make_npu_source(const CollectOptions& options) {
  if (!options.use_kernel && options.npu_tools.empty()) return nullptr;
  return std::make_unique<npu::NpuSource>(options);
}

}  // namespace verbena
