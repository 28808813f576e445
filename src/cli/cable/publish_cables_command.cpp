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

const Cable* refused_lately(const Snapshot& before, const Device& device) {
  const Device* found = before.find_device(device.name);
  const auto period = [](MonoTime time) { return time.time_since_epoch() / kBetweenRefusals; };
  if (found == nullptr || !found->cables || period(before.monotonic) != period(mono_now())) return nullptr;
  const auto cable = std::ranges::find(*found->cables, Cause::failed,
                                       [](const Cable& one) { return one.neighbour.error().cause; });
  return cable != found->cables->end() ? &*cable : nullptr;
}

Device read_as_root(CollectOptions options, const Device& device, const Cable* refused) {
  options.filter = {{device.name}};
  Snapshot read =
      collect_once(options, Parts::devices | (refused != nullptr ? Parts::cables : Parts::all_cables), {});
  if (read.devices.empty() || !read.devices.front().cables) return device;
  std::vector<Cable> cables = *read.devices.front().cables;
  for (Cable& cable : cables) {
    if (refused != nullptr && cable.was_up) cable.neighbour = refused->neighbour;
  }
  return {.name = device.name,
          .key = device.key,
          .cables = std::make_shared<std::vector<Cable>>(std::move(cables))};
}

Result<int> run_publish_cables(const Arguments& arguments) {
  VERBENA_ASSIGN(CollectOptions options, collect_options(arguments));
  Snapshot node = collect_once(options, Parts::devices, {});
  std::erase_if(node.devices, std::not_fn(is_for_root_to_read));
  if (node.devices.empty()) return kExitOk;
  options.timeout = std::max(options.timeout, kLeastTimeout);
  const Snapshot before = load_snapshot(kPublishedCables).value_or(Snapshot());
  for (Device& device : node.devices) device = read_as_root(options, device, refused_lately(before, device));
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
