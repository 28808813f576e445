#include "transfer/verbs/rails.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "os/files.hpp"
#include "transfer/verbs/cm.hpp"
#include "transfer/verbs/port_ends.hpp"

namespace verbena::transfer {
namespace {

Failure no_rail(std::string message, int errno_value = ENODEV) {
  return fail(verbena::Error{Cause::unsupported, std::move(message), errno_value});
}

// An iWARP port has no GID that holds its addresses, so each is bound to see whose it is.
Attempt<std::vector<RailEnd>> iwarp_ends(const std::string& device, const RailFilter& filter,
                                         const std::vector<InterfaceAddress>& interfaces) {
  const Attempt<CmChannel> channel = make_cm_channel();
  if (!channel && channel.error().errno_value == ELIBACC) return no_rail(channel.error().message);
  if (!channel) return no_rail(channel.error().text() + "; load rdma_ucm, and grant access to that file");
  std::vector<RailEnd> ends;
  for (const InterfaceAddress& interface : interfaces) {
    if (interface.address.is_loopback() || interface.address.is_link_local()) continue;
    if (!filter.address.empty() && interface.address.ip() != filter.address) continue;
    const Attempt<CmId> id = bind_cm_id(channel->get(), interface.address);
    if (!id || device != ibv_get_device_name((*id)->verbs->device)) continue;
    VERBENA_ASSIGN(const ibv_port_attr port, query_port((*id)->verbs, (*id)->port_num));
    Rail rail = describe_port((*id)->verbs, (*id)->port_num, port);
    rail.netdev = interface.netdev;
    rail.address = interface.address.ip();
    rail.prefix_length = interface.prefix_length;
    ends.push_back({std::move(rail), Wire::iwarp});
  }
  return ends;
}

Attempt<std::vector<RailEnd>> ends_of_device(ibv_device* device, const RailFilter& filter,
                                             const std::vector<InterfaceAddress>& interfaces) {
  const bool is_iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
  if (!is_iwarp && device->transport_type != IBV_TRANSPORT_IB)
    return no_rail("it has no connected queue pairs");
  VERBENA_ASSIGN(verbs::Context context, verbs::open_device(device));
  ibv_device_attr attributes{};
  if (const int error = ibv_query_device(context.get(), &attributes); error != 0) {
    return fail(errno_error(error, "ibv_query_device"));
  }
  if (filter.port > attributes.phys_port_cnt) return no_rail(fmt::format("it has no port {}", filter.port));
  if (is_iwarp) {
    // librdmacm says ENODEV whatever keeps it from doing these two, so the cause is found here.
    VERBENA_TRY(verbs::make_pd(context.get()));
    context.reset();
    return iwarp_ends(ibv_get_device_name(device), filter, interfaces);
  }
  std::vector<RailEnd> ends;
  for (unsigned port = 1; port <= attributes.phys_port_cnt; ++port) {
    VERBENA_ASSIGN(const ibv_port_attr state, query_port(context.get(), port));
    for (RailEnd& end : ends_of_port(context.get(), port, state, interfaces)) ends.push_back(std::move(end));
  }
  return ends;
}

// libibverbs loads a module for its list, so it is not asked on a host that has no device.
Attempt<verbs::DeviceList> list_devices() {
  const auto known = list_folder("/sys/class/infiniband");
  if (!known || known->empty()) return no_rail("this host has no RDMA device");
  Attempt<verbs::DeviceList> list = verbs::DeviceList::get();
  if (list && !list->devices().empty()) return list;
  if (!list && list.error().errno_value == ELIBACC) return no_rail(list.error().message);
  return no_rail(
      "no RDMA device can be used: /dev/infiniband or its provider is missing; see `verbena check`");
}

Failure nothing_fits(const RailFilter& filter) {
  std::string subject = filter.device.empty() ? "an RDMA port" : printable(filter.device);
  if (filter.port != 0) subject += fmt::format(" (port {})", filter.port);
  if (filter.address.empty()) {
    return no_rail("there is no IP address on " + subject +
                   ": iWARP needs one, and RoCE at least IPv6's link-local one");
  }
  return no_rail(fmt::format("{} is not an address of {}; choose a rail with --device or --source",
                             printable(filter.address), subject));
}

}  // namespace

RailFilter RailFilter::of(const std::string& name, unsigned port, const std::string& address) {
  // One spelling for each address, so that texts can be compared.
  const auto parsed = SocketAddress::parse(address);
  RailFilter filter{name, port, parsed ? parsed->ip() : address};
  const std::size_t slash = name.rfind('/');
  const auto number = slash == std::string::npos ? std::nullopt : parse_uint(name.substr(slash + 1));
  if (number && *number > 0 && *number <= UINT8_MAX && (port == 0 || port == *number)) {
    filter.device.resize(slash);
    filter.port = static_cast<unsigned>(*number);
  }
  return filter;
}

bool RailFilter::allows(const Rail& rail) const {
  return (device.empty() || glob_match(device, rail.device)) && (port == 0 || port == rail.port) &&
         (address.empty() || address == rail.address);
}

Attempt<FoundEnds> find_ends(const RailFilter& filter) {
  VERBENA_ASSIGN(const verbs::DeviceList list, list_devices());
  VERBENA_ASSIGN(const std::vector<InterfaceAddress> interfaces, interface_addresses());
  std::vector<std::string> names;
  for (ibv_device* device : list.devices()) names.emplace_back(ibv_get_device_name(device));
  std::ranges::sort(names, natural_less);
  FoundEnds found;
  std::optional<verbena::Error> failure;
  bool any_named = false;
  for (const std::string& name : names) {
    if (!filter.device.empty() && !glob_match(filter.device, name)) continue;
    any_named = true;
    const auto ends = ends_of_device(list.find(name), filter, interfaces);
    if (ends) {
      std::ranges::copy_if(*ends, std::back_inserter(found.ends),
                           [&filter](const RailEnd& end) { return filter.allows(end.rail); });
    } else if (!found.limit) {
      failure = ends.error().within(name);
      if (explain_failure(*failure).reason != Reason::no_device) found.limit = failure;
    }
  }
  if (!found.ends.empty()) return found;
  if (failure) return fail(*failure);
  if (any_named) return nothing_fits(filter);
  return no_rail(
      fmt::format("no RDMA device is named {}; there are {}", quoted_text(filter.device), join(names, ", ")));
}

std::vector<Rail> rails_of(const std::vector<RailEnd>& ends) {
  std::vector<Rail> rails;
  for (const RailEnd& end : ends) {
    const auto same = std::ranges::find_if(rails, [&end](const Rail& rail) {
      return rail.device == end.rail.device && rail.port == end.rail.port && rail.address == end.rail.address;
    });
    if (same == rails.end()) {
      rails.push_back(end.rail);
    } else if (end.wire == Wire::roce_v2 && same->gid_type != end.rail.gid_type) {
      *same = end.rail;
    }
  }
  return rails;
}

std::string name_of(const Rail& rail) { return fmt::format("{}/{}", rail.device, rail.port); }

std::string whereabouts_of(const Rail& rail) {
  if (!rail.address.empty()) return rail.address;
  return rail.lid != 0 ? fmt::format("LID {}", rail.lid) : rail.gid;
}

std::vector<Rail> local_rails() { return rails_of(find_ends({}).value_or(FoundEnds()).ends); }

}  // namespace verbena::transfer
