#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/enum_names.hpp"
#include "base/reading.hpp"
#include "model/device.hpp"

namespace verbena {

// A variable that steers NCCL, NVSHMEM or UCX.
struct JobSetting {
  std::string name;
  std::string value;
  std::string file;  // that sets it; empty for the environment
};

// One number of an rdma.max that binds the caller.
struct CgroupCap {
  std::string cgroup;
  std::string device;
  std::string resource;  // hca_handle or hca_object
  std::uint64_t max = 0;
  Reading<std::uint64_t> current;
};

// The process that took the snapshot.
struct CallerProcess {
  Reading<unsigned> uid;
  Reading<std::uint64_t> memlock_bytes;  // the soft limit; may be kUnlimited
  Reading<bool> exempt_from_memlock;     // by CAP_IPC_LOCK in the first user namespace
  Reading<std::vector<CgroupCap>> cgroup_caps;
  std::vector<JobSetting> settings;
};

// A daemon whose children are jobs, and so inherit its limits.
struct Launcher {
  std::string name;
  unsigned pid = 0;
  Reading<std::uint64_t> memlock_bytes;  // the hard limit, to which a job may raise its own
};

// `stale` is a file that is not the device that sysfs names, as after a driver reload under a container.
enum class NodeAccess : std::uint8_t { usable, missing, denied, stale };
inline std::string_view to_string(NodeAccess access) {
  return EnumNames<NodeAccess, 4>{{"usable", "missing", "denied", "stale"}}.name(access);
}

struct DeviceNodes {
  // By name under /dev/infiniband: uverbs0, rdma_cm. A node that is absent here is missing.
  std::map<std::string, NodeAccess> nodes;
  // The kernel fills this /dev, so that no container runtime chose what it holds.
  bool filled_by_kernel = true;

  NodeAccess access(const std::string& node) const;
};

// What a NIC does with priorities, from DCB.
struct NetdevQos {
  unsigned pfc_priorities = 0;                   // a mask
  std::map<unsigned, unsigned> dscp_priorities;  // empty when the NIC does not go by DSCP
};

struct Routing {
  std::vector<IpAddress> source_rules;      // the `from` of each IPv4 rule that picks a table
  std::map<std::string, std::string> vrfs;  // of the netdevs that are in one
};

struct NetworkSetup {
  // Every RDMA device, also those that were left out of the snapshot.
  std::vector<std::string> device_names;
  std::vector<std::string> named_netdevs;               // those of UCX_NET_DEVICES that exist
  Reading<std::map<std::string, unsigned>> arp_ignore;  // by netdev, and "all"; zeros are left out
  Reading<Routing> routing;
};

struct Gpu {
  std::string address;
  std::string vendor;  // nvidia or amd
  Reading<std::string> driver;
  Reading<std::string> iommu;  // the group's type (identity, DMA, DMA-FQ), or "off"
};

// A PCIe switch port above a GPU or an RDMA device.
struct SwitchPort {
  std::string address;
  Reading<unsigned> acs_control;  // 0 where it has no ACS
};

struct GpuSetup {
  std::vector<Gpu> gpus;
  std::vector<SwitchPort> switch_ports;
  std::string peer_memory_module;  // that is loaded, if any
  Reading<bool> open_nvidia_driver;
  bool on_grace = false;  // the GPUs hang off NVIDIA's own CPU
};

// The node as the calling process sees it.
struct Caller {
  Reading<CallerProcess> process;
  Reading<std::vector<Launcher>> launchers;
  Reading<DeviceNodes> device_nodes;
  Reading<std::vector<std::string>> verbs_devices;  // that libibverbs lists
  Reading<NetworkSetup> network;
  Reading<std::map<std::string, Reading<NetdevQos>>> qos;  // by netdev
  Reading<GpuSetup> gpu;
};

}  // namespace verbena
