#pragma once

// The kernel's RDMA netlink family.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/resource_set.hpp"
#include "os/netlink.hpp"

namespace verbena {

struct NldevSummary {
  std::uint32_t index = 0;  // outlives a rename, and is not soon reused
  std::string name;
  PerKind<Reading<std::uint64_t>> counts;
};

// Every device with its counts. It calls no driver.
Result<std::vector<NldevSummary>> read_nldev_summary(NetlinkChannel& channel, MonoTime deadline);

// Whether the kernel still has a device of that index.
bool nldev_has_device(NetlinkChannel& channel, std::uint32_t device_index, MonoTime deadline);

// The counters that are bound to its QPs. It binds none.
Result<std::vector<QpCounterSet>> read_nldev_counter_sets(NetlinkChannel& channel, std::uint32_t device_index,
                                                          MonoTime deadline);

struct NldevObject {
  ResourceObject object;                   // without its owner
  std::uint32_t thread = 0;                // its creator; 0 when the kernel gives none
  std::optional<std::string_view> module;  // of a kernel owner; a view into the reply
};

// Hands over each object of one kind. Under churn some may repeat. What came before an error stands.
Result<> dump_nldev_objects(NetlinkChannel& channel, std::uint32_t device_index, ResourceKind kind,
                            MonoTime deadline, const std::function<void(NldevObject)>& take);

}  // namespace verbena
