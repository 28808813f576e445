#include "faults/catalogue.hpp"

#include <array>

namespace verbena::checks {

std::span<const CatalogueEntry> catalogue() {
  using enum CheckNeeds;
  static constexpr auto kEntries = std::to_array<CatalogueEntry>({
      {{"port.state", snapshot, "Every port that should work is active", "A slow or hung job",
        "A port must be active if the inventory lists it, or NCCL_IB_HCA or UCX_NET_DEVICES names it. Any "
        "other "
        "port fails when its link is up but it is not active, or when it is down while its netdev is up and "
        "has "
        "an address; with an inventory that only warns. The rest count as unused. A node with no RDMA "
        "device, or "
        "no active port, fails."},
       port_state,
       true},
      {{"port.rate", snapshot, "Each link runs at its rate", "A slow job",
        "Fails below the inventory's rate; a faster link passes. With none, a port that is slower than one "
        "of the "
        "same model warns. A bond counts as the sum of its active members."},
       port_rate},
      {{"port.subnet_manager", snapshot, "InfiniBand links have a subnet manager", "A port stuck in INIT",
        "Fails when `sm_lid` is 0 on a link that is up."},
       port_subnet_manager},
      {{"port.errors", snapshot, "Error counters stand still", "Flaps and retries",
        "Fails when the link drops, or link or PCIe errors rise, during `--window`. Other errors, and a "
        "counter at its maximum, warn. With `--history`, two drops in the agent's record fail, and one drop, "
        "any error, or a record of under half that time warns."},
       port_errors},
      {{"port.mtu", snapshot, "The MTU is large, and agrees with netdev, inventory and peer",
        "Length errors, or a silent hang",
        "Fails below the inventory's `mtu` (1024 with none), above what the netdev carries, or when it "
        "differs from "
        "a peer's. A VLAN that is too small warns, as does an MTU below the port's largest that no inventory "
        "allows."},
       port_mtu},
      {{"port.pkey", snapshot, "InfiniBand ports are full members of their partition", "A silent hang",
        "Fails unless the P_Key at index 0, or at NCCL_IB_PKEY, is a full member's."},
       port_pkey},
      {{"gid.usable", snapshot, "RoCE ports have a routable v2 GID", "Completion error 12",
        "Fails when an active RoCE port has only link-local or v1 GIDs. IPv4 and IPv6 both serve."},
       gid_usable},
      {{"gid.index", snapshot, "The job's GID index is right on every port", "Completion error 12",
        "Fails when NCCL_IB_GID_INDEX, NVSHMEM_IB_GID_INDEX or UCX_IB_GID_INDEX names an empty, v1 or "
        "link-local "
        "entry on a RoCE port that its library would use. On InfiniBand, an empty entry fails for UCX and "
        "warns "
        "for the others."},
       gid_index},
      {{"net.subnets", snapshot, "NICs that share a subnet keep their traffic apart",
        "All traffic on one NIC",
        "Fails when two active ports share an IPv4 subnet without `arp_ignore` 1 or 2, a source rule for "
        "each, or "
        "separate VRFs. On InfiniBand it warns."},
       net_subnets},
      {{"net.lossless", snapshot, "The job's traffic class has PFC", "Stalls under load",
        "Takes the DSCP from NCCL_IB_TC, NVSHMEM_IB_TRAFFIC_CLASS or UCX_IB_TRAFFIC_CLASS, and fails when "
        "DCB maps "
        "it to a priority without PFC. It only warns when PFC is off altogether, or no class is set."},
       net_lossless},
      {{"bond.members", snapshot, "Every member of a bond is up", "Half the bandwidth",
        "Fails when a member is down. One that is up but carries no RDMA warns, except in active-backup "
        "mode."},
       bond_members},
      {{"limits.memlock", snapshot, "Jobs may lock enough memory", "ENOMEM from ibv_reg_mr",
        "Fails below 64 MiB and warns short of unlimited, for the caller (unless it has CAP_IPC_LOCK) and "
        "for "
        "slurmd. For containerd, dockerd and crio it warns. `--min-memlock` sets one threshold in place of "
        "both."},
       limits_memlock},
      {{"limits.cgroup", snapshot, "The caller's rdma cgroup has room", "EAGAIN from any verbs call",
        "Fails when `rdma.max` of the caller's cgroup or an ancestor leaves no room for a context and four "
        "objects. Warns from 90%."},
       limits_cgroup},
      {{"limits.objects", snapshot, "The device has objects to spare", "Queue pairs cannot be made",
        "Fails when PDs, CQs, QPs, MRs or SRQs are at 99% of the device's limit. Warns from 90%."},
       limits_objects},
      {{"verbs.device_node", snapshot, "The caller may open the device nodes", "A silent fall-back to TCP",
        "Fails when a device's node under /dev/infiniband is missing, denied or stale. Where a container or "
        "user "
        "has other devices, one that it was not granted and does not name is left out of all checks. A "
        "missing "
        "rdma_cm warns."},
       verbs_device_node},
      {{"verbs.provider", snapshot, "libibverbs has a provider for each device", "A silent fall-back to TCP",
        "Fails for a device that is in sysfs and has its node, but that libibverbs does not list."},
       verbs_provider},
      {{"verbs.open", live_kernel, "The caller can make verbs objects", "A silent fall-back to TCP",
        "Opens each device that has an active port, and makes a PD, CQ, QP and MR under the caller's own "
        "limits."},
       verbs_open,
       true},
      {{"verbs.loopback", traffic, "Each port moves data", "A node that passes all else and moves nothing",
        "Makes an RDMA write from each active port to itself, and compares the bytes."},
       verbs_loopback},
      {{"job.devices", snapshot, "The job's device list names usable ports", "A hang, or silent TCP",
        "Fails when NCCL_IB_HCA or UCX_NET_DEVICES selects no active port that the caller may use. Warns of "
        "an "
        "entry that matches nothing, a prefix that takes more than it seems to, and NCCL_IB_DISABLE."},
       job_devices},
      {{"pci.link", snapshot, "PCIe links trained fully", "Half the bandwidth",
        "Fails when a link between the adapter and the CPU runs below what both of its ends can do. Warns "
        "when a "
        "lesser slot cannot carry the port's rate."},
       pci_link},
      {{"gpu.peermem", snapshot, "NICs can reach GPU memory", "GPUDirect fails",
        "Where an NVIDIA GPU is in use, fails unless nvidia_peermem is loaded, or the open kernel modules "
        "run on "
        "Linux 5.12 or later, which gives dma-buf. For AMD, an older kernel warns."},
       gpu_peermem},
      {{"gpu.acs", snapshot, "PCIe switches pass peer-to-peer traffic", "GPUDirect is slow or hangs",
        "Where a GPU exists, fails for each switch port above a GPU or NIC whose ACS redirects. Unknown "
        "without root."},
       gpu_acs},
      {{"gpu.iommu", snapshot, "The IOMMU does not translate for GPUs", "GPUDirect fails or hangs",
        "Fails when a GPU's IOMMU group translates. On Arm it warns."},
       gpu_iommu},
      {{"firmware.match", snapshot, "Firmware is as expected", "One node or NIC behaves oddly",
        "Fails when it does not match the inventory's `firmware`. With none, it warns for the odd ones among "
        "devices of one model."},
       firmware_match},
      {{"inventory.match", snapshot, "Ports are as the inventory describes them",
        "A job on the wrong network",
        "Fails for another driver or transport, or a missing netdev or address. Another PCI slot, MAC or "
        "GUID warns. "
        "MACs, GUIDs and addresses are not compared when `full_hostname` names another host."},
       inventory_match},
      {{"npu.link", snapshot, "Each NPU's port is up", "One chip is unreachable",
        "Fails when hccn_tool reports the link down."},
       npu_link,
       true},
      {{"npu.health", snapshot, "Each NPU is healthy", "One chip is unreachable",
        "Fails when npu-smi reports Alarm or Critical, or the chip's network probe fails. Warning warns."},
       npu_health},
      {{"npu.address", snapshot, "Each NPU has its configured address", "One chip is unreachable",
        "Fails when a chip has no address, or another than /etc/hccn.conf gives."},
       npu_address},
      {{"net.self", traffic, "Each port's own address answers", "Connections cannot be set up",
        "Pings each address of each active port."},
       net_self},
      {{"peer.reach", traffic, "The peer answers", "A job hangs as it starts",
        "With `--peer HOST`, pings from each active port that has a route to it, or else by the host's own "
        "route. "
        "With `--peer HOST:PORT`, asks the `verbena serve` there for its ports."},
       peer_reach,
       true},
      {{"peer.rdma", traffic, "Verified data reaches the peer by RDMA", "Completion error 12, or silent TCP",
        "Moves data from each active port that has a route to a port of the server. Fails when that fails or "
        "falls "
        "back to TCP, when the ends differ in link layer, GID type or MTU, or when no port has a route."},
       peer_rdma,
       true},
      {{"soak.bandwidth", traffic, "Each port holds its bandwidth under load", "A repaired node fails again",
        "With `--soak`, loads all active ports at once, towards the peer where there is a route and else "
        "through "
        "loopback. Fails on any error, or below `--min-gbps`."},
       soak_rate,
       true},
      {{"soak.errors", traffic, "Load brings no errors", "A repaired node fails again",
        "Fails when the link drops, or any error counter rises, during the soak."},
       soak_errors,
       true},
  });
  return kEntries;
}

}  // namespace verbena::checks
