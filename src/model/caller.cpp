#include "model/caller.hpp"

#include <algorithm>

namespace verbena {

const JobSetting* CallerProcess::find_setting(std::string_view name) const {
  const auto found = std::ranges::find(settings, name, &JobSetting::name);
  return found == settings.end() ? nullptr : &*found;
}

NodeAccess DeviceNodes::access(const std::string& node) const {
  const auto found = nodes.find(node);
  return found == nodes.end() ? NodeAccess::missing : found->second;
}

}  // namespace verbena
