#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/resource_set.hpp"
#include "model/snapshot.hpp"

namespace verbena {

// A sum over listed objects.
struct Tally {
  PerKind<std::uint64_t> counts;
  PerKind<bool> partial;  // the listing of that kind was incomplete, so the count is a lower bound
  // Registered, which is not the same as pinned. Unknown where the kernel gives no lengths.
  Reading<std::uint64_t> mr_bytes = std::uint64_t{0};
  std::map<std::string, std::uint64_t> qp_states;  // "rts": 6

  std::uint64_t objects() const;  // of all kinds
  bool is_partial() const;        // for any kind, but for contexts and SRQs when none of them is listed
  void add(const Tally& other);
};

struct OwnerTotal {
  Owner owner;
  std::optional<std::string> job;
  Tally tally;
};

// A job, or a kernel module.
struct GroupTotal {
  std::string name;  // "slurm:4242", "rds_rdma"
  Tally tally;
  std::vector<std::uint32_t> pids;      // ascending; none for a module
  Reading<std::uint64_t> pinned_bytes;  // of those processes, over all devices
  std::optional<PodName> pod;

  std::string label() const { return job_label(name, pod); }
};

enum class LimitScope : std::uint8_t { device, cgroup, memlock };
std::string_view to_string(LimitScope scope);

// Use against one limit. Limits that are not set, not known or do not bind (CAP_IPC_LOCK) have no entry.
struct LimitUse {
  LimitScope scope = LimitScope::device;
  std::string device;                // empty for memlock, which covers all devices
  std::string resource;              // pd, cq, qp, mr, srq; hca_handle, hca_object; pinned_bytes
  std::string subject;               // the device's name, the cgroup's path, or Owner::label
  std::optional<std::string> job;    // of the cgroup or the process
  std::optional<std::uint32_t> pid;  // for memlock
  std::uint64_t used = 0;
  std::uint64_t limit = 0;
  std::optional<PodName> pod;  // of `job`

  // used / limit; 1 for a limit of 0.
  double fraction() const;
};

// Each list has its largest holder first.
struct Holders {
  std::vector<OwnerTotal> owners;
  std::vector<GroupTotal> jobs;
  std::vector<GroupTotal> modules;
};

struct DeviceAccount : Holders {
  std::string name;
  std::string key;                         // DeviceResources::key, or else "name:NAME"
  PerKind<Reading<std::uint64_t>> counts;  // of the whole device, whatever the filter
  // The sum over `owners`. None when owners were not read, or the device has none to tell.
  std::optional<Tally> listed;
  std::vector<std::string> notes;
  std::optional<OtherNamespace> moved_to;
};

// The inherited lists are sums over all devices.
struct Accounts : Holders {
  std::vector<DeviceAccount> devices;  // in natural order of name
  std::vector<LimitUse> limits;        // fullest first
  std::vector<Problem> problems;
  bool incomplete = false;        // a device, a count or an object may be missing
  Reading<UnseenDevices> unseen;  // as Snapshot::unseen

  const DeviceAccount* find_device(std::string_view name) const;
};

// --job and --pid. An owner must match one of each list that is not empty.
struct OwnerFilter {
  std::vector<std::string> jobs;  // "slurm:4242", "ml/trainer-0" or whatever else job_matches takes
  std::vector<std::uint32_t> pids;

  bool empty() const { return jobs.empty() && pids.empty(); }
  bool allows(const Owner& owner) const;
};

// Takes time in proportion to the number of objects. Device limits come from Snapshot::devices
// (Parts::firmware); a snapshot without resources gives empty accounts.
Accounts account(const Snapshot& snapshot, const OwnerFilter& filter = {});
// Without device limits.
Accounts account(const ResourceSet& resources, const OwnerFilter& filter = {});

}  // namespace verbena
