#include <algorithm>
#include <functional>

#include "cli/sources.hpp"
#include "collect/collector.hpp"
#include "store/published_cables.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

// A switch that an M_Key protects may send a trap for each packet that it refuses.
constexpr Duration kBetweenRefusals = std::chrono::hours(6);
// There is no hurry, and mlxlink can be slow.
constexpr Duration kLeastTimeout = std::chrono::seconds(30);

const Cable* refused_lately(const Snapshot& before, const Device& device, MonoTime now) {
  const Device* found = before.find_device(device.name);
  const auto period = [](MonoTime time) { return time.time_since_epoch() / kBetweenRefusals; };
  if (found == nullptr || !found->cables || period(before.monotonic) != period(now)) return nullptr;
  const auto cable = std::ranges::find(*found->cables, Cause::failed,
                                       [](const Cable& one) { return one.neighbour.error().cause; });
  return cable != found->cables->end() ? &*cable : nullptr;
}

void keep_refusal(const Cable& refused, Device& device) {
  std::vector<Cable> cables = *device.cables;
  for (Cable& cable : cables) {
    if (cable.was_up) cable.neighbour = refused.neighbour;
  }
  device.cables = std::make_shared<std::vector<Cable>>(std::move(cables));
}

Result<int> run_publish_cables(const Arguments& arguments) {
  VERBENA_ASSIGN(CollectOptions options, collect_options(arguments));
  const auto before = std::make_shared<const Snapshot>(load_snapshot(kPublishedCables).value_or(Snapshot()));
  const MonoTime now = mono_now();
  options.timeout = std::max(options.timeout, kLeastTimeout);
  options.cable_parts = [before, now](const Device& device) {
    if (!is_for_root_to_read(device)) return Parts::none;
    return refused_lately(*before, device, now) != nullptr ? Parts::cables : Parts::all_cables;
  };
  Snapshot node = collect_once(options, Parts::devices | Parts::all_cables, {});
  std::erase_if(node.devices, std::not_fn(is_for_root_to_read));
  if (node.devices.empty()) return kExitOk;
  for (Device& device : node.devices) {
    if (const Cable* refused = refused_lately(*before, device, now); refused != nullptr && device.cables)
      keep_refusal(*refused, device);
  }
  node.monotonic = now;  // a refusal is kept no longer than the period in which it was looked up
  VERBENA_TRY(publish_cables(std::move(node)));
  return kExitOk;
}

}  // namespace

Command publish_cables_command() {
  return {.name = "publish-cables",
          .summary = "Read the InfiniBand cables as root, for an agent that is not",
          .options = collect_option_list(),
          .examples = {{"verbena publish-cables", "What verbena-cables.timer runs"}},
          .run = run_publish_cables,
          .hidden = true};
}

}  // namespace verbena
