#pragma once

// In the kernel's exclusive mode an RDMA device is in one network namespace, and absent from all others.

#include <optional>
#include <string>
#include <vector>

#include "model/pod.hpp"

namespace verbena {

// A network namespace other than the reader's.
struct OtherNamespace {
  std::string name;                // as `ip netns` has it, or else "net:[4026532301]"
  std::optional<std::string> job;  // that its processes belong to
  std::optional<PodName> pod;

  std::string label() const { return job ? job_label(*job, pod) : name; }
};

struct UnseenDevice {
  std::string name;  // this or the address may be empty
  std::string pci_address;
  std::string physical_function;  // of a VF or subfunction
  bool operator==(const UnseenDevice&) const = default;
};

// The devices that are in other namespaces and could not be read there.
struct UnseenDevices {
  std::vector<UnseenDevice> devices;
  std::string reason;  // empty if there is no such device

  // "2 devices are in other namespaces and cannot be seen: REASON"
  std::string text() const {
    return (devices.size() == 1 ? "1 device is in another namespace"
                                : std::to_string(devices.size()) + " devices are in other namespaces") +
           " and cannot be seen: " + reason;
  }
};

template <>
struct Schema<OtherNamespace> {
  static void fields(auto& x, auto& field) {
    field("name", x.name);
    field("job", x.job);
    field("pod", x.pod);
  }
};

template <>
struct Schema<UnseenDevice> {
  static void fields(auto& x, auto& field) {
    field("name", x.name);
    field("pci_address", x.pci_address);
    field("physical_function", x.physical_function);
  }
};

template <>
struct Schema<UnseenDevices> {
  static void fields(auto& x, auto& field) {
    field("devices", x.devices);
    field("reason", x.reason);
  }
};

}  // namespace verbena
