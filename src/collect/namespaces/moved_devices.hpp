#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collect/namespaces/hidden_devices.hpp"
#include "collect/options.hpp"
#include "collect/pod_names.hpp"
#include "os/net_namespace.hpp"

namespace verbena {

// The way into another network namespace. It does not keep that alive.
struct NamespaceDoor {
  NetNamespace handle;
  Root root;  // with the namespace's own /sys
};

struct MovedDevice {
  std::shared_ptr<const NamespaceDoor> door;  // shared by the devices of a namespace
  OtherNamespace place;
};

struct MovedDevices {
  std::map<std::string, MovedDevice> by_name;
  UnseenDevices unseen;

  // For a device that was read in another namespace, and may since have left it.
  OtherNamespace place_of(const std::string& device) const {
    const auto found = by_name.find(device);
    return found == by_name.end() ? OtherNamespace{"unknown"} : found->second.place;
  }
};

// Finds the namespaces that devices have moved into. For one lane. While no device is hidden it costs what
// HiddenDevices does, and it searches the processes only for one whose namespace it does not know.
class MovedDeviceFinder {
 public:
  explicit MovedDeviceFinder(const CollectOptions& options)
      : options_(options), hidden_(options.root), pod_names_(options.root) {}

  MovedDevices find();

 private:
  MovedDevices match(std::vector<UnseenDevice> hidden);
  bool is_search_due(const MovedDevices& found);
  void search(std::vector<UnseenDevice> hidden);

  CollectOptions options_;
  HiddenDevices hidden_;
  PodNames pod_names_;
  std::vector<MovedDevice> namespaces_;  // that have devices
  std::vector<UnseenDevice> missed_;     // by the last search
  std::string why_missed_;
  MonoTime searched_;
  Duration search_pause_{};
};

}  // namespace verbena
