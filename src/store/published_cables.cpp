#include "store/published_cables.hpp"

#include <algorithm>

#include "os/files.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

constexpr Duration kBetweenLoads = std::chrono::seconds(30);
// The timer runs every 5 minutes.
constexpr Duration kOldestPublished = std::chrono::minutes(12);

bool was_refused(const Cable& cable) { return !cable.module && !cable.neighbour; }

}  // namespace

bool is_for_root_to_read(const Device& device) {
  return device.in_kernel && !device.is_virtual_function() &&
         std::ranges::any_of(device.ports,
                             [](const Port& port) { return port.link_layer.is(LinkLayer::infiniband); });
}

Result<> publish_cables(Snapshot snapshot, const std::string& path) {
  Snapshot cables{.time = snapshot.time, .monotonic = snapshot.monotonic};
  for (Device& device : snapshot.devices)
    cables.devices.push_back({.name = device.name, .key = device.key, .cables = std::move(device.cables)});
  return write_file_atomically(path, encode_snapshot(cables), 0644);
}

void PublishedCables::add_to(Snapshot& snapshot) {
  for (Device& device : snapshot.devices) {
    if (!device.cables || !snapshot.is_live() || !is_for_root_to_read(device) ||
        !std::ranges::all_of(*device.cables, was_refused))
      continue;
    if (snapshot.monotonic >= next_load_) {
      next_load_ = snapshot.monotonic + kBetweenLoads;
      published_ = load_snapshot(path_).value_or(Snapshot());
    }
    const auto found = std::ranges::find(published_.devices, device.key, &Device::key);
    if (found != published_.devices.end() && found->cables && !device.failure &&
        published_.monotonic > snapshot.monotonic - kOldestPublished)
      device.cables = found->cables;
  }
}

}  // namespace verbena
