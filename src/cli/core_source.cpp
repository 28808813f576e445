#include "cli/sources.hpp"

namespace verbena {

std::vector<Option> core_option_list() { return {}; }

Result<Snapshot> read_core(const Arguments& /*arguments*/, const DeviceFilter& /*filter*/) {
  return invalid("this build cannot read crash dumps");
}

}  // namespace verbena
