#include "collect/collector.hpp"

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "collect/source.hpp"
#include "model/queue_pairs.hpp"

namespace verbena {
namespace {

// When the last first sample was taken, so that the second can be a whole window after it.
std::optional<MonoTime> last_sample_time(const Snapshot& snapshot) {
  std::optional<MonoTime> latest;
  for (const SourceStatus& source : snapshot.sources) {
    if (source.name == "placement") latest = std::max(latest, source.last_success);
  }
  for (const Device& device : snapshot.devices) {
    for (const Port& port : device.ports) latest = std::max(latest, std::optional(port.counters.time));
  }
  return latest;
}

// When the last queue pair or connection of a process was read, of those that may be moving.
std::optional<MonoTime> last_activity_time(const Snapshot& snapshot) {
  std::optional<MonoTime> latest;
  if (!snapshot.resources) return latest;
  if (const auto& tcp = snapshot.resources->tcp; tcp && *tcp && !(*tcp)->interval) latest = (*tcp)->time;
  for (const DeviceResources& device : snapshot.resources->devices) {
    const auto may_move = [&device](const ResourceObject& object) {
      return object.endpoint && can_carry_data(*object.endpoint) &&
             device.holdings->owners[object.owner].kind != OwnerKind::kernel;
    };
    if (device.holdings && std::ranges::any_of(device.holdings->objects[ResourceKind::qp], may_move))
      latest = std::max(latest, std::optional(device.holdings->time));
  }
  return latest;
}

}  // namespace

Collector::Collector(const CollectOptions& options)
    : origin_(options.use_kernel ? Origin::live : Origin::files),
      filter_(options.filter),
      lanes_(std::make_unique<Lanes>()) {
  for (const auto make :
       {make_host_source, make_device_source, make_pci_source, make_cable_source, make_resource_source,
        make_npu_source, make_rds_source, make_caller_source, make_placement_source}) {
    if (auto source = make(options)) sources_.push_back(std::move(source));
  }
}

Collector::~Collector() = default;

void Collector::start(Parts parts) {
  for (const auto& source : sources_) source->start(parts, *lanes_);
}

bool Collector::wait(MonoTime deadline) { return lanes_->wait(deadline); }

Snapshot Collector::snapshot() {
  Snapshot snapshot{.time = wall_now(), .monotonic = mono_now(), .origin = origin_};
  for (const auto& source : sources_) source->fill(snapshot, *lanes_);
  filter_.narrow(snapshot.devices);
  snapshot.sources = lanes_->statuses();
  if (!std::ranges::is_sorted(snapshot.devices, natural_less, &Device::name)) {
    std::ranges::sort(snapshot.devices, natural_less, &Device::name);
  }
  return snapshot;
}

Snapshot collect_once(const CollectOptions& options, Parts parts, Duration window) {
  Collector collector(options);
  collector.start(parts);
  collector.wait();
  Snapshot first = collector.snapshot();
  constexpr Parts kSampled = Parts::counters | Parts::placement;
  const auto sampled = std::max(has(parts, kSampled) ? last_sample_time(first) : std::nullopt,
                                has(parts, Parts::activity) ? last_activity_time(first) : std::nullopt);
  if (window <= Duration::zero() || !sampled) return first;
  std::this_thread::sleep_until(*sampled + window);
  collector.start(parts & (kSampled | Parts::activity));
  collector.wait();
  return collector.snapshot();
}

}  // namespace verbena
