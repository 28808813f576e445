#include "model/caller.hpp"

namespace verbena {

NodeAccess DeviceNodes::access(const std::string& node) const {
  const auto found = nodes.find(node);
  return found == nodes.end() ? NodeAccess::missing : found->second;
}

}  // namespace verbena
