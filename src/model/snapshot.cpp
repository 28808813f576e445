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

bool Snapshot::is_unseen(std::string_view name, std::string_view key) const {
  return unseen && std::ranges::any_of(unseen->devices, [&](const UnseenDevice& device) {
           return (!name.empty() && device.name == name) ||
                  (!device.pci_address.empty() && "pci:" + device.pci_address == key);
         });
}

bool DeviceFilter::allows(const std::string& name) const {
  const auto takes_part = [&name](const std::string& glob) {
    return glob_match(glob.substr(0, glob.find('/')), name);
  };
  const auto takes_all = [&name](const std::string& glob) { return glob_match(glob, name); };
  return (include.empty() || std::ranges::any_of(include, takes_part)) &&
         std::ranges::none_of(exclude, takes_all);
}

bool DeviceFilter::allows(const std::string& name, unsigned port) const {
  const auto takes = [&](const std::string& glob) {
    return glob_match(glob, glob.find('/') == std::string::npos ? name : port_name(name, port));
  };
  return (include.empty() || std::ranges::any_of(include, takes)) && std::ranges::none_of(exclude, takes);
}

bool DeviceFilter::names(const std::string& name) const {
  return std::ranges::any_of(
      include, [&name](const std::string& glob) { return glob.substr(0, glob.find('/')) == name; });
}

void DeviceFilter::narrow(std::vector<Device>& devices) const {
  const auto is_hidden = [this](const Device& device) {
    const auto is_shown = [&](const Port& port) { return allows(device.name, port.number); };
    return device.ports.empty() ? !allows(device.name) : std::ranges::none_of(device.ports, is_shown);
  };
  std::erase_if(devices, is_hidden);
  for (Device& device : devices) {
    std::erase_if(device.ports, [&](const Port& port) { return !allows(device.name, port.number); });
  }
}

}  // namespace verbena
