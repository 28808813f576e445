#include "vmcore/restrack.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "model/endpoint.hpp"
#include "model/holdings_builder.hpp"
#include "vmcore/tasks.hpp"

namespace verbena::vmcore {
namespace {

struct TrackedKind {
  const char* enumerator;
  const char* type;  // which has the rdma_restrack_entry as its member `res`
};

constexpr PerKind<TrackedKind> kTrackedKinds{{{{"RDMA_RESTRACK_PD", "ib_pd"},
                                               {"RDMA_RESTRACK_CQ", "ib_cq"},
                                               {"RDMA_RESTRACK_QP", "ib_qp"},
                                               {"RDMA_RESTRACK_CM_ID", "rdma_id_private"},
                                               {"RDMA_RESTRACK_MR", "ib_mr"},
                                               {"RDMA_RESTRACK_CTX", "ib_ucontext"},
                                               {"RDMA_RESTRACK_SRQ", "ib_srq"}}}};

// As netlink does, this leaves out a port or a number that is 0.
std::optional<std::uint32_t> unless_zero(const Object& number) {
  const auto value = number.number().value_or(0);
  return value == 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(value));
}

// A QP's state and remote number are the driver's or the NIC's to know, so a dump gives neither.
Result<Endpoint> read_qp(const Object& qp) {
  VERBENA_ASSIGN(const std::uint64_t number, qp["qp_num"].number());
  VERBENA_ASSIGN(const std::uint64_t type, qp["qp_type"].number());
  return Endpoint{unless_zero(qp["port"]), static_cast<std::uint32_t>(number), std::nullopt,
                  qp_type_name(type)};
}

Result<Endpoint> read_cm_id(const Object& cm_id) {
  const Object addresses = cm_id["id"]["route"]["addr"];
  VERBENA_ASSIGN(const std::uint64_t state, cm_id["state"].number());
  VERBENA_ASSIGN(const std::string local, addresses["src_addr"].bytes());
  VERBENA_ASSIGN(const std::string remote, addresses["dst_addr"].bytes());
  return Endpoint{.port = unless_zero(cm_id["id"]["port_num"]),
                  .qp_number = unless_zero(cm_id["qp_num"]),
                  .state = cm_state_name(state),
                  .local_address = format_socket_address(local),
                  .remote_address = format_socket_address(remote)};
}

Result<Endpoint> read_endpoint(const Object& whole, ResourceKind kind) {
  if (kind == ResourceKind::qp) return read_qp(whole);
  if (kind == ResourceKind::cm_id) return read_cm_id(whole);
  return whole["srq_type"].number().map(
      [](std::uint64_t type) { return Endpoint{.type = srq_type_name(type)}; });
}

// Every kind of user object starts with an ib_uobject.
Result<std::optional<std::uint32_t>> read_parent(const Object& whole, ResourceKind kind) {
  if (kind == ResourceKind::ctx || kind == ResourceKind::cm_id) return std::nullopt;
  const bool in_context = kind == ResourceKind::pd || kind == ResourceKind::cq;
  VERBENA_ASSIGN(const Address pointer, whole[in_context ? "uobject" : "pd"].number());
  if (pointer == 0) return std::nullopt;
  const Object parent =
      in_context ? whole.at("ib_uobject", pointer)["context"].target() : whole.at("ib_pd", pointer);
  VERBENA_ASSIGN(const std::uint64_t id, parent["res"]["id"].number());
  return static_cast<std::uint32_t>(id);
}

Result<> read_details(const Object& whole, ResourceKind kind, bool of_user, ResourceObject& object) {
  if (kind == ResourceKind::cq || kind == ResourceKind::mr) {
    VERBENA_ASSIGN(object.size, whole[kind == ResourceKind::cq ? "cqe" : "length"].number());
    // Before 6.1 several drivers leave the length of a user's MR at 0.
    if (kind == ResourceKind::mr && of_user && object.size == 0U) object.size.reset();
  } else if (kind != ResourceKind::pd && kind != ResourceKind::ctx) {
    VERBENA_ASSIGN(Endpoint endpoint, read_endpoint(whole, kind));
    object.endpoint = std::make_shared<const Endpoint>(std::move(endpoint));
  }
  if (of_user) {
    VERBENA_ASSIGN(object.parent, read_parent(whole, kind));
  }
  return {};
}

class DeviceWalk {
 public:
  DeviceWalk(Kernel& kernel, Object device, std::string name, WalkBudget& budget)
      : kernel_(kernel), device_(std::move(device)), name_(std::move(name)), budget_(budget) {}

  // The count is known whenever the xarray is whole, even if the objects in it are not.
  Reading<std::uint64_t> walk(ResourceKind kind) {
    const auto slot = device_.types().enumerator(kTrackedKinds[kind].enumerator);
    if (!slot && device_.types().enumerator("RDMA_RESTRACK_MAX")) {
      return Error{Cause::unsupported, "this kernel does not count them"};
    }
    if (!slot) return mark(kind, slot.error());
    std::uint64_t count = 0;
    const auto walked = walk_xarray(device_["res"].element(*slot)["xa"], [&](const XarrayEntry& entry) {
      if (budget_.objects == 0) return false;
      --budget_.objects;
      // From 6.12 this mark hides a driver's own QPs from netlink.
      if (entry.has_mark_1) return true;
      ResourceObject object{static_cast<std::uint32_t>(entry.index), unknown_owner()};
      if (const auto read = read_object(entry, kind, *slot, object); !read) mark(kind, read.error());
      builder_.add(kind, std::move(object));
      ++count;
      return true;
    });
    if (budget_.objects == 0) return mark(kind, {Cause::failed, "the dump has too many objects"});
    return walked ? Reading(count) : mark(kind, walked.error());
  }

  Holdings holdings() const {
    Holdings result = builder_.build();
    for (const auto& [path, limit] : limits_) result.cgroup_limits.push_back(limit);
    result.cgroup_failure = cgroup_failure_;
    return result;
  }

 private:
  Error mark(ResourceKind kind, const Error& cause) {
    Error error = cause.within(fmt::format("the {} list is incomplete", to_string(kind)));
    builder_.mark_incomplete(kind, error);
    return error;
  }

  std::uint32_t unknown_owner() {
    if (!unknown_owner_) unknown_owner_ = builder_.owner_index({OwnerKind::unknown});
    return *unknown_owner_;
  }

  Result<> read_object(const XarrayEntry& found, ResourceKind kind, std::uint64_t slot,
                       ResourceObject& object) {
    const Object entry = device_.at("rdma_restrack_entry", found.pointer);
    VERBENA_ASSIGN(const std::uint64_t type, entry["type"].number());
    VERBENA_ASSIGN(const std::uint64_t id, entry["id"].number());
    VERBENA_ASSIGN(const std::uint64_t user, entry["user"].number());
    if (type != slot || id != found.index || user > 1) return damaged("the object", found.pointer);
    VERBENA_ASSIGN(object.owner, owner_of(entry[user != 0 ? "task" : "kern_name"], user != 0));
    // ib_core's own BTF describes a CM_ID too, since netlink reports them.
    return read_details(entry.container(kTrackedKinds[kind].type, "res"), kind, user != 0, object);
  }

  Result<std::uint32_t> owner_of(const Object& pointer, bool is_task) {
    VERBENA_ASSIGN(const Address address, pointer.number());
    if (const auto known = owners_.find(address); known != owners_.end()) return known->second;
    if (budget_.owners == 0) return fail(Cause::failed, "the dump has too many owners");
    --budget_.owners;
    const auto owner =
        is_task
            ? read_process(pointer.target())
            : pointer.text().map([](const std::string& module) { return Owner{OwnerKind::kernel, module}; });
    return owners_[address] = owner.map([&](const Owner& read) { return builder_.owner_index(read); });
  }

  Result<Owner> read_process(const Object& pointed) {
    // A module's BTF may lack the kernel's types or repeat them.
    const Object task = kernel_.scope().at("task_struct", pointed.address());
    const std::uint64_t page_bytes =
        parse_uint(kernel_.info().text("PAGESIZE")).value_or(Memory::kBlockBytes);
    VERBENA_ASSIGN(Owner owner, read_task_owner(task, page_bytes));
    if (owner.kind != OwnerKind::process || !owner.cgroup || !cgroups_read_.insert(*owner.cgroup).second)
      return owner;
    const auto limits = read_task_cgroup_limits(task, name_);
    if (!limits) cgroup_failure_ = limits.error();
    for (const CgroupLimit& limit : limits.value_or(std::vector<CgroupLimit>()))
      limits_[limit.cgroup] = limit;
    return owner;
  }

  Kernel& kernel_;
  Object device_;
  std::string name_;
  WalkBudget& budget_;
  HoldingsBuilder builder_;
  std::optional<std::uint32_t> unknown_owner_;
  std::map<Address, Result<std::uint32_t>> owners_;
  std::set<std::string> cgroups_read_;
  std::map<std::string, CgroupLimit> limits_;
  std::optional<Error> cgroup_failure_;
};

}  // namespace

DeviceResources read_device_resources(Kernel& kernel, const Object& device, const std::string& name,
                                      WalkBudget& budget) {
  DeviceWalk walk(kernel, device, name, budget);
  DeviceResources resources{name};
  for (const ResourceKind kind : kResourceKinds) resources.counts[kind] = walk.walk(kind);
  resources.holdings = std::make_shared<const Holdings>(walk.holdings());
  const auto mlx5 = device.types().enumerator("RDMA_DRIVER_MLX5");
  if (mlx5 && device["ops"]["driver_id"].number() == *mlx5 && !resources.counts[ResourceKind::ctx].is(0U)) {
    resources.notes.emplace_back(kDevxNote);
  }
  return resources;
}

}  // namespace verbena::vmcore
