#include "model/snapshot.hpp"

#include <algorithm>

#include "base/enum_names.hpp"
#include "base/text.hpp"

namespace verbena {

std::string_view to_string(Origin origin) {
  return EnumNames<Origin, 3>{{"live", "files", "dump"}}.name(origin);
}

const Device* Snapshot::find_device(std::string_view name) const {
  const auto found = std::ranges::find(devices, name, &Device::name);
  return found == devices.end() ? nullptr : &*found;
}

bool DeviceFilter::allows(const std::string& name) const {
  const auto matches = [&name](const std::string& pattern) { return glob_match(pattern, name); };
  return (include.empty() || std::ranges::any_of(include, matches)) && std::ranges::none_of(exclude, matches);
}

}  // namespace verbena
