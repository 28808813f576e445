#pragma once

#include <string>
#include <vector>

#include "faults/checks.hpp"
#include "faults/device_list.hpp"
#include "faults/port_facts.hpp"
#include "model/caller.hpp"
#include "model/inventory.hpp"

namespace verbena::checks {

struct DeviceView {
  const Device& device;
  const InventoryAdapter* expected = nullptr;
  Reading<NodeAccess> access;
  // The caller has other devices, but was not given this one and does not ask for it.
  bool withheld = false;

  bool may_open() const { return !access || *access == NodeAccess::usable; }
};

struct PortView {
  const Device& device;
  const Port& port;
  const DeviceView& owner;
  std::string name;
  const InventoryPort* expected = nullptr;
  std::string named_by;  // the variable that asks for it

  bool is_roce() const { return fabric_kind(device, port).is(FabricKind::roce); }
  bool is_infiniband() const { return port.link_layer.is(LinkLayer::infiniband); }
};

// Which parts of a snapshot concern this caller.
class Scope {
 public:
  Scope(const Snapshot& of_snapshot, const CheckSettings& with_settings);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  const JobSetting* setting(std::string_view name) const;
  // The library that owns `variable` would use the port.
  bool library_uses(std::string_view variable, const PortView& view) const;

  // There is no inventory, or it or the job asks for the port.
  bool wants(const PortView& view) const;
  // `in_use`, and the active ports of NPUs: for the checks that need no verbs.
  std::vector<const PortView*> active_with_npus() const;

  // The job lists its ports, and neither that list nor the user asks for this port ("mlx5_0/1") or device.
  bool is_beside_job(const std::string& subject) const;

  const Snapshot& snapshot;
  const CheckSettings& settings;
  const Caller& caller;
  std::vector<DeviceList> lists;
  std::vector<DeviceView> all_devices;     // of the kernel's RDMA stack
  std::vector<const DeviceView*> devices;  // those that are granted, named or in the inventory
  std::vector<PortView> ports;             // of `devices`
  std::vector<const PortView*> in_use;     // the active ones, less those that an inventory leaves out
  std::vector<DeviceView> npus;
  std::vector<PortView> npu_ports;

 private:
  void find_withheld();
  void add_ports(const DeviceView& owner, std::vector<PortView>& views) const;
};

// As its library reads it: NCCL also takes 0x68 and 0150. None for a negative number or other text.
std::optional<std::uint64_t> number_in(const JobSetting& setting);

}  // namespace verbena::checks
