#include "transfer/verbs/rails.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "os/files.hpp"
#include "transfer/verbs/cm.hpp"

namespace verbena::transfer {
namespace {

Failure no_rail(std::string message, int errno_value = ENODEV) {
  return fail(verbena::Error{Cause::unsupported, std::move(message), errno_value});
}

// On RoCE the GID holds the address, and rdma_cm prefers v2. On InfiniBand it is the port's first.
void find_gid(ibv_context* context, const SocketAddress& address, Rail& rail) {
  // The kernel takes at most 64 KiB of entries, and gives only those in use.
  std::vector<ibv_gid_entry> table(2000);
  const ssize_t count = ibv_query_gid_table(context, table.data(), table.size(), 0);
  table.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  for (const ibv_gid_entry& entry : table) {
    const std::string_view gid(reinterpret_cast<const char*>(entry.gid.raw), sizeof entry.gid.raw);
    const bool matches =
        rail.link_layer == "ethernet" ? gid.ends_with(address.bytes()) : entry.gid_index == 0;
    if (entry.port_num == rail.port && matches && rail.gid_type != "roce_v2") describe_gid(rail, entry);
  }
}

// Binding is the one way to map an address to a port that works alike on InfiniBand, RoCE and iWARP.
std::optional<Rail> rail_of(rdma_event_channel* channel, const InterfaceAddress& interface) {
  const Attempt<CmId> id = bind_cm_id(channel, interface.address);
  ibv_port_attr port{};
  if (!id || ibv_query_port((*id)->verbs, (*id)->port_num, &port) != 0) return std::nullopt;
  Rail rail{.device = ibv_get_device_name((*id)->verbs->device),
            .port = (*id)->port_num,
            .netdev = interface.netdev,
            .address = interface.address.ip(),
            .prefix_length = interface.prefix_length,
            .active = port.state == IBV_PORT_ACTIVE,
            .mtu_bytes = mtu_in_bytes(port.active_mtu),
            .link_layer = port.link_layer == IBV_LINK_LAYER_ETHERNET ? "ethernet" : "infiniband"};
  find_gid((*id)->verbs, interface.address, rail);
  return rail;
}

Attempt<std::vector<Rail>> bind_rails(const RailFilter& filter) {
  VERBENA_ASSIGN(const CmChannel channel, make_cm_channel());
  VERBENA_ASSIGN(const std::vector<InterfaceAddress> interfaces, interface_addresses());
  std::vector<Rail> rails;
  for (const InterfaceAddress& interface : interfaces) {
    if (interface.address.is_loopback() || interface.address.is_link_local()) continue;
    if (!filter.address.empty() && interface.address.ip() != filter.address) continue;
    const auto rail = rail_of(channel.get(), interface);
    if (rail && filter.allows(*rail)) rails.push_back(*rail);
  }
  return rails;
}

// librdmacm says ENODEV whatever kept it from opening a device, so the cause is found by doing the same.
Attempt<> try_device(ibv_device* device, const RailFilter& filter) {
  VERBENA_ASSIGN(const verbs::Context context, verbs::open_device(device));
  VERBENA_TRY(verbs::make_pd(context.get()));
  if (filter.device.empty()) return {};
  ibv_port_attr port{};
  const unsigned number = std::max(filter.port, 1U);
  if (number > UINT8_MAX || ibv_query_port(context.get(), static_cast<std::uint8_t>(number), &port) != 0) {
    return no_rail(fmt::format("it has no port {}", number));
  }
  if (port.state != IBV_PORT_ACTIVE) return no_rail(fmt::format("port {} is not active", number), ENETDOWN);
  return {};
}

Attempt<> try_devices(const RailFilter& filter) {
  const auto list = verbs::DeviceList::get();
  if (!list || list->devices().empty()) {
    const auto known = list_folder("/sys/class/infiniband");
    if (!known || known->empty()) return no_rail("this host has no RDMA device");
    if (!list && list.error().errno_value == ELIBACC) return no_rail(list.error().message);
    return no_rail(
        "no RDMA device can be used: /dev/infiniband or its provider is missing; see `verbena check`");
  }
  std::vector<std::string> others;
  for (ibv_device* device : list->devices()) {
    const std::string name = ibv_get_device_name(device);
    if (!filter.device.empty() && !glob_match(filter.device, name)) {
      others.push_back(name);
    } else if (const Attempt<> tried = try_device(device, filter); !tried) {
      return fail(tried.error().within(name));
    }
  }
  if (others.size() < list->devices().size()) return {};
  return no_rail(fmt::format("no RDMA device is named {}; there are {}", quoted_text(filter.device),
                             join(others, ", ")));
}

}  // namespace

bool RailFilter::allows(const Rail& rail) const {
  return (device.empty() || glob_match(device, rail.device)) && (port == 0 || port == rail.port) &&
         (address.empty() || address == rail.address);
}

void describe_gid(Rail& rail, const ibv_gid_entry& entry) {
  rail.gid_index = entry.gid_index;
  rail.gid_type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? "roce_v2" : "v1";
}

Attempt<std::vector<Rail>> find_rails(const RailFilter& filter) {
  Attempt<std::vector<Rail>> rails = bind_rails(filter);
  if (rails && !rails->empty()) return rails;
  VERBENA_TRY(try_devices(filter));
  if (!rails && rails.error().errno_value == ELIBACC) return no_rail(rails.error().message);
  if (!rails) return no_rail(rails.error().text() + "; load rdma_ucm, and grant access to that file");
  std::string subject = filter.device.empty() ? "an RDMA port" : printable(filter.device);
  if (filter.port != 0) subject += fmt::format(" (port {})", filter.port);
  if (filter.address.empty())
    return no_rail("there is no IP address on " + subject + ", and rdma_cm needs one");
  return no_rail(fmt::format("{} is not an address of {}; choose a rail with --device or --source",
                             printable(filter.address), subject));
}

std::vector<Rail> local_rails() { return bind_rails({}).value_or(std::vector<Rail>()); }

}  // namespace verbena::transfer
