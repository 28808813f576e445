#include <map>
#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

using FirmwareCounts = std::map<std::string_view, unsigned>;

Outcome judge_version(const DeviceView& view, const FirmwareCounts& of_like) {
  const Reading<std::string>& firmware = view.device.firmware;
  if (const std::string wanted = view.expected != nullptr ? view.expected->firmware : ""; !wanted.empty()) {
    if (!firmware) return undecided(firmware.error(), wanted, true);
    if (*firmware == wanted || glob_match(to_lower(wanted), to_lower(*firmware)))
      return passed(*firmware, wanted);
    return failed(*firmware, wanted, "Flash that firmware and reset the adapter, or update the inventory.");
  }
  if (!firmware || firmware->empty()) return unread(firmware.error(), "a version", "that of like devices");
  // The most common, and of those the newest.
  const auto usual = std::ranges::max_element(of_like, [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second < b.second : natural_less(a.first, b.first);
  });
  if (usual->first == *firmware) return passed(*firmware, "that of like devices");
  return advised("firmware " + *firmware, fmt::format("{}, as like devices have", usual->first),
                 "Flash the same firmware on all of them, and reset the adapter.");
}

void judge_firmware(const NodeState& node, Findings& findings) {
  const auto model = [](const Device& device) {
    return std::tie(device.driver.optional(), device.model.optional(), device.board_id.optional());
  };
  std::map<decltype(model(Device())), FirmwareCounts> counts;
  for (const DeviceView& view : node.devices) {
    if (view.is_needed() && view.device.firmware) ++counts[model(view.device)][*view.device.firmware];
  }
  for (const DeviceView& view : node.devices) {
    if (view.is_needed()) findings.add(view, judge_version(view, counts[model(view.device)]));
  }
}

}  // namespace

Fault firmware() {
  return {.id = "firmware.match",
          .alarm = "firmware_differs",
          .title = "Firmware is as expected",
          .symptom = "One node or NIC behaves oddly",
          .rule =
              "A device fails when it does not match the inventory's `firmware`. With none, the odd ones "
              "among rails of one model give advice.",
          .if_nothing = "no device gives a firmware version",
          .judge = judge_firmware};
}

}  // namespace verbena::faults
