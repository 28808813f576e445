#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"
#include "model/namespaces.hpp"
#include "os/root.hpp"

namespace verbena {

// The devices that are in other network namespaces, by the traces that they leave in this one's sysfs. It
// needs no privilege and asks no driver.
class HiddenDevices {
 public:
  explicit HiddenDevices(Root root) : root_(std::move(root)) {}

  std::vector<UnseenDevice> find();

 private:
  Root root_;
  // The devices and verbs nodes that there were when none was last found hidden.
  std::vector<std::string> quiet_devices_;
  std::vector<std::string> quiet_nodes_;
  MonoTime quiet_until_;
};

}  // namespace verbena
