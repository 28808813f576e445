#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/caller.hpp"

namespace verbena::checks {

// NCCL_IB_HCA or UCX_NET_DEVICES, as its library reads it.
struct DeviceList {
  struct Entry {
    std::string text;
    std::string name;
    std::optional<unsigned> port;
  };

  std::string variable;
  std::string value;
  bool excludes = false;  // it starts with ^
  bool exact = true;      // else NCCL takes each name as a prefix
  std::vector<Entry> entries;

  bool is_ucx() const { return variable.starts_with("UCX_"); }
  bool matches(const Entry& entry, const std::string& device) const;
  // The library would use the port.
  bool selects(const std::string& device, unsigned port) const;
  // The entry that asks for the device by its whole name.
  const Entry* naming(const std::string& device, std::optional<unsigned> port = {}) const;
};

// The lists that are set, apart from those that mean every device.
std::vector<DeviceList> device_lists(const CallerProcess& process);

}  // namespace verbena::checks
