#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/time.hpp"
#include "model/snapshot.hpp"
#include "os/root.hpp"

namespace verbena {

namespace caller {
class OtherProcess;
}

// What to read. Each has a cost of its own, so the agent gives each a period.
enum class Parts : std::uint16_t {
  none = 0,
  counters = 1U << 0U,         // which devices exist; port state, rate and counters
  configuration = 1U << 1U,    // addresses, GIDs, MTU, netdevs, the PCI bus
  firmware = 1U << 2U,         // what changes only with a reload: identity, firmware, limits, the host
  resource_counts = 1U << 3U,  // the seven counts of each device, which are cheap
  owners = 1U << 4U,           // every object and who holds it, which is dear
  rds = 1U << 5U,
  caller = 1U << 6U,      // limits, device nodes and settings, as this process sees them
  placement = 1U << 7U,   // NUMA nodes, and workloads with their CPU use
  cables = 1U << 8U,      // the modules of links that are up, LLDP, and the kernel's log
  all_cables = 1U << 9U,  // also the modules of links that are down, and far ends on InfiniBand
  labels = 1U << 10U,     // the adapters' parts, serials and slots
  activity = 1U << 11U,   // again, the QPs and TCP connections that `owners` found, to see which move
  devices = counters | configuration | firmware,
  all = 0xFFF,
};

constexpr Parts operator|(Parts a, Parts b) {
  return static_cast<Parts>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr Parts operator&(Parts a, Parts b) {
  return static_cast<Parts>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}
// Any of `wanted` is in `parts`.
constexpr bool has(Parts parts, Parts wanted) { return (parts & wanted) != Parts::none; }

struct CollectOptions {
  Root root;
  // Netlink, verbs, ioctls and this host's tools may be used. False with --root.
  bool use_kernel = true;
  DeviceFilter filter;
  Duration timeout = std::chrono::seconds(5);  // for one device or source
  std::string npu_tools;                       // --npu-tools
  // The collector will sample many times: keep files open, and back off from those that keep failing.
  bool repeated = false;
  // The reader is a daemon, whose own limits and cgroup say nothing about a job's.
  bool is_service = false;
  // The process whose limits, device nodes and variables count as the caller's; null for this one.
  std::shared_ptr<const caller::OtherProcess> process;
  // The least time between looks for new devices. One that goes or is renamed is seen at the next sample.
  Duration discovery_period{};
  // When repeated, the least time between counter samples of an NPU; 30 s if unset.
  std::optional<Duration> npu_period;
  // An NPU is asked only for its health and what the table of ports shows, since each answer is slow.
  bool is_brief = false;
  // If set, chooses between Parts::cables, all_cables and none for each device, once that has been read.
  std::function<Parts(const Device&)> cable_parts;
};

}  // namespace verbena
