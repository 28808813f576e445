// Any placement file is refused, or gives figures that hold the model's promises and survive being saved.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "config/placement_file.hpp"
#include "derive/tracker.hpp"
#include "headroom/fit.hpp"
#include "render/headroom/report.hpp"

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check_report(const verbena::Machine& machine, verbena::CpuModel model) {
  const auto report = verbena::what_if_report(machine, *verbena::derive_node({}), {.model = model});
  if (!report) return;
  require(report->cpu->total <= machine.all_cpus().size());
  require(report->cpu->total >= 0 || model == verbena::CpuModel::katalyst);
  const auto places = verbena::find_fit(*report, {.cpus = 2});
  require(!places.front().cpuset.overlaps(machine.policy.system_cpus));
  require(!verbena::headroom_text(*report, {}).empty() &&
          !verbena::headroom_explanation(*report, {}).empty());
  require(verbena::parse_json(verbena::headroom_json(*report, places)).has_value());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto machine = verbena::parse_placement_file({reinterpret_cast<const char*>(data), size});
  if (!machine) {
    require(machine.error().cause == verbena::Cause::invalid_input && !machine.error().message.empty());
    return 0;
  }
  const auto again = verbena::parse_placement_file(verbena::format_placement_file(*machine));
  require(again && *again == *machine);
  check_report(*machine, verbena::CpuModel::verbena);
  check_report(*machine, verbena::CpuModel::katalyst);
  return 0;
}
