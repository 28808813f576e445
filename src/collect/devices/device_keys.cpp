#include "collect/devices/device_keys.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace verbena {
namespace {

using Claims = std::vector<const KeyClaim*>;
using Taken = std::set<std::string>;

// Needs no read, so a slow device does not lose its key to a quicker one.
void assign_by_place(Claims claims, Taken& taken) {
  std::ranges::sort(claims, outranks, [](const KeyClaim* claim) -> const auto& { return claim->location; });
  for (const KeyClaim* claim : claims) {
    const DeviceLocation& at = claim->location;
    const std::string key = "pci:" + at.pci_address + (at.subfunction.empty() ? "" : "/" + at.subfunction);
    if (!at.pci_address.empty() && taken.insert(key).second) claim->key = key;
  }
}

bool has_guid_been_asked(const Device& device) {
  const Cause cause = device.node_guid.error().cause;
  return device.node_guid || (cause != Cause::not_read && cause != Cause::timed_out && cause != Cause::gone);
}

// A GUID that several newcomers share is the key of none.
void assign_by_guid(const Claims& claims, const Taken& taken) {
  std::map<std::string, Claims> by_guid;
  for (const KeyClaim* claim : claims) {
    if (!claim->key.empty() || claim->device == nullptr || !has_guid_been_asked(*claim->device)) continue;
    claim->key = "name:" + claim->location.name;
    const Reading<std::string>& guid = claim->device->node_guid;
    if (guid && *guid != "0000:0000:0000:0000") by_guid["guid:" + *guid].push_back(claim);
  }
  for (const auto& [key, sharers] : by_guid) {
    if (sharers.size() == 1 && !taken.contains(key)) sharers.front()->key = key;
  }
}

}  // namespace

bool outranks(const DeviceLocation& a, const DeviceLocation& b) {
  const auto rank = [](const DeviceLocation& at) {
    return std::pair(at.subfunction.empty(), at.has_hw_counters);
  };
  return rank(a) != rank(b) ? rank(a) > rank(b) : natural_less(a.name, b.name);
}

void assign_keys(const std::vector<KeyClaim>& claims) {
  Claims newcomers;
  for (const KeyClaim& claim : claims) {
    if (claim.key.empty()) newcomers.push_back(&claim);
  }
  if (!newcomers.empty()) {
    Taken taken;
    for (const KeyClaim& claim : claims) taken.insert(claim.key);
    assign_by_place(newcomers, taken);
    assign_by_guid(newcomers, taken);
  }
  for (const KeyClaim& claim : claims) {
    if (claim.device != nullptr)
      claim.device->key = claim.key.empty() ? "name:" + claim.location.name : claim.key;
  }
}

}  // namespace verbena
