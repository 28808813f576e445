#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reading.hpp"
#include "base/time.hpp"
#include "model/pod.hpp"

namespace verbena {

// In the kernel's order, which is also that of `rdma resource show`.
enum class ResourceKind : std::uint8_t { pd, cq, qp, cm_id, mr, ctx, srq };
inline constexpr std::array kResourceKinds{ResourceKind::pd,    ResourceKind::cq, ResourceKind::qp,
                                           ResourceKind::cm_id, ResourceKind::mr, ResourceKind::ctx,
                                           ResourceKind::srq};
std::string_view to_string(ResourceKind kind);
std::optional<ResourceKind> parse_resource_kind(std::string_view name);

// One value for each kind: counts[ResourceKind::qp].
template <class T>
struct PerKind {
  std::array<T, kResourceKinds.size()> values{};

  T& operator[](ResourceKind kind) { return values.at(static_cast<std::size_t>(kind)); }
  const T& operator[](ResourceKind kind) const { return values.at(static_cast<std::size_t>(kind)); }
  bool operator==(const PerKind&) const = default;
};

// A limit that is not set ("max", "unlimited").
inline constexpr std::uint64_t kUnlimited = UINT64_MAX;

// One cgroup's rdma.max and rdma.current for one device.
struct CgroupLimit {
  std::string cgroup;  // "/system.slice/train.service"
  std::string device;
  Reading<std::uint64_t> max_handles;  // hca_handle: open contexts; may be kUnlimited
  Reading<std::uint64_t> max_objects;  // hca_object: everything else; may be kUnlimited
  Reading<std::uint64_t> handles;
  Reading<std::uint64_t> objects;
  bool operator==(const CgroupLimit&) const = default;
};

enum class OwnerKind : std::uint8_t {
  process,
  kernel,
  other_namespace,  // the kernel gave no pid: another pid namespace, or a creator that has exited
  unknown,          // a dump lacks the memory that would say
};
std::string_view to_string(OwnerKind kind);

struct Owner {
  OwnerKind kind = OwnerKind::process;
  std::string module;  // of a kernel owner

  // Of a process. Any bytes may be in the texts.
  std::uint32_t pid = 0;
  Reading<std::uint64_t> start_ticks;  // after boot, as in /proc/PID/stat
  Reading<std::string> command;
  Reading<std::uint32_t> uid;
  Reading<std::string> cgroup;                // the path that names its job: see model/job.hpp
  Reading<std::uint64_t> pinned_bytes;        // VmPin, over all devices
  Reading<std::uint64_t> memlock_bytes;       // the soft limit; may be kUnlimited
  Reading<bool> memlock_exempt;               // it has CAP_IPC_LOCK
  std::optional<std::uint32_t> slurm_job_id;  // where the cgroup names the job by its SLUID
  Reading<PodName> pod;                       // not read outside a pod

  // The same in every reading of one boot, and not shared with a later process of that pid.
  std::string key() const;
  // For people: "train (168)", "[rds_rdma]", "(other pid namespace)". Not yet printable.
  std::string label() const;
  // "slurm:4242"; none for the kernel, outside any job, or when the cgroup is unknown.
  std::optional<std::string> job() const;
  // Likewise, with all of the job's names: see full_job_name.
  std::optional<std::string> full_job() const;
  // Likewise, for people: a pod goes by its name.
  std::optional<std::string> job_label() const;
  bool operator==(const Owner&) const = default;
};

// What only QPs, CM_IDs and SRQs have. A text is empty where it does not apply.
struct Endpoint {
  std::optional<std::uint32_t> port;
  std::optional<std::uint32_t> qp_number;
  std::optional<std::uint32_t> remote_qp_number;
  std::string type;            // rc, ud, gsi, ...; basic, xrc or tm for an SRQ
  std::string state;           // rts, err, ...; listen, connect, ... for a CM_ID
  std::string local_address;   // of a CM_ID: "198.51.100.1:7471", "[fe80::1]:7471"
  std::string remote_address;  // likewise
  // Of a QP: the next packet sequence numbers, which wrap at 2^24. Only a connected QP has one to receive.
  std::optional<std::uint32_t> send_psn;
  std::optional<std::uint32_t> receive_psn;
  bool operator==(const Endpoint&) const = default;
};

// Kept small, since a device can have a million.
struct ResourceObject {
  std::uint32_t id = 0;                 // unique for its device and kind
  std::uint32_t owner = 0;              // an index into Holdings::owners
  std::optional<std::uint32_t> parent;  // the PD of a QP, MR or SRQ; the context of a PD or CQ
  std::optional<std::uint64_t> size;    // an MR's bytes; a CQ's entries
  std::shared_ptr<const Endpoint> endpoint;
};

// Counters that an operator has bound to some QPs, with `rdma statistic qp`.
struct QpCounterSet {
  std::uint32_t id = 0;
  std::vector<std::uint32_t> qp_numbers;
  std::map<std::string, std::uint64_t> values;  // by the driver's name, as in hw_counters
};

// Every object of one device, and who holds it.
struct Holdings {
  MonoTime time;
  std::vector<Owner> owners;
  PerKind<std::vector<ResourceObject>> objects;  // by id
  // Why objects of a kind, or facts about them, are missing. Sums over such a kind are lower bounds.
  PerKind<std::optional<Error>> incomplete;
  // The limits on this device of the owners' cgroups and their ancestors; only those that set one.
  std::vector<CgroupLimit> cgroup_limits;
  std::optional<Error> cgroup_failure;  // why some of those may be missing
  std::vector<QpCounterSet> counter_sets;
  // The listing before, from which activity comes. It keeps only its owners, counter sets and QPs.
  std::shared_ptr<const Holdings> earlier;
};

// What one process sent to other hosts over TCP, apart from storage and web services.
struct TcpSender {
  Owner owner;
  bool has_gpu = false;  // it has the device node of a GPU or an NPU open
  std::uint64_t sent_bytes = 0;
  std::uint32_t connections = 0;  // that sent
  std::string busiest_peer;       // an address
};

struct TcpTraffic {
  MonoTime time;
  std::optional<Duration> interval;  // since the reading before; a first reading has no senders
  std::vector<TcpSender> senders;    // only those that sent much
};

struct DeviceResources {
  std::string name;
  std::string key;                         // as Device::key; empty when the device is known by name alone
  MonoTime time;                           // of the counts
  PerKind<Reading<std::uint64_t>> counts;  // unsupported for a kind that the device does not have
  // Null when owners were not read, or the device has none to tell. It may be older than the counts.
  std::shared_ptr<const Holdings> holdings;
  // Why the counts may be short of the truth although they were read well.
  std::vector<std::string> notes;
  // Where only files can be read: the cgroups whose rdma.current shows an open context on this device.
  std::vector<std::string> user_cgroups;
  std::map<std::string, std::uint32_t> slurm_job_ids;  // for those that name their job by its SLUID
  std::map<std::string, PodName> pod_names;            // for those of pods

  // The full names of the jobs that hold anything here, sorted.
  std::vector<std::string> jobs() const;
};

// Who holds a node's RDMA resources, from netlink or from a dump.
struct ResourceSet {
  std::vector<DeviceResources> devices;
  // Why devices may be missing. While this is set, an absent device is unknown, not gone.
  std::optional<Error> incomplete;
  std::shared_ptr<const Reading<TcpTraffic>> tcp;  // null when not read

  const DeviceResources* find_device(std::string_view name) const;
};

}  // namespace verbena
