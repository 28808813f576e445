#include "transfer/verbs/port_ends.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "os/files.hpp"

namespace verbena::transfer {
namespace {

// An address vector names its GID in one byte.
constexpr unsigned kMaxGids = 256;

std::string sysfs_text(const std::string& path) { return read_file(path, 4 * kKiB).value_or(""); }

// For an rdma-core before version 32, which cannot give the table.
std::vector<ibv_gid_entry> read_gids_singly(ibv_context* context, unsigned port, unsigned count) {
  const std::string folder =
      fmt::format("/sys/class/infiniband/{}/ports/{}/gid_attrs", ibv_get_device_name(context->device), port);
  std::vector<ibv_gid_entry> table;
  for (unsigned index = 0; index < count; ++index) {
    ibv_gid_entry entry{.gid_index = index, .port_num = port};
    if (ibv_query_gid(context, static_cast<std::uint8_t>(port), static_cast<int>(index), &entry.gid) != 0 ||
        entry.gid.global.interface_id == 0) {
      continue;
    }
    const bool is_v2 = sysfs_text(fmt::format("{}/types/{}", folder, index)).starts_with("RoCE v2");
    const std::string netdev = sysfs_text(fmt::format("{}/ndevs/{}", folder, index));
    entry.gid_type = is_v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    entry.ndev_ifindex = if_nametoindex(netdev.substr(0, netdev.find('\n')).c_str());
    table.push_back(entry);
  }
  return table;
}

RailEnd with_gid(RailEnd end, const ibv_gid_entry& entry, const ibv_port_attr& attributes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, entry.gid.raw, text.data(), text.size());
  std::ranges::copy(std::as_bytes(std::span(entry.gid.raw)), end.gid.begin());
  end.wire = wire_of(entry, attributes);
  end.rail.gid = text.data();
  end.rail.gid_index = entry.gid_index;
  end.rail.gid_type = end.wire == Wire::roce_v2 ? "roce_v2" : "v1";
  return end;
}

RailEnd with_address(RailEnd end, const InterfaceAddress& interface) {
  end.rail.netdev = interface.netdev;
  end.rail.address = interface.address.ip();
  end.rail.prefix_length = interface.prefix_length;
  return end;
}

// An IPoIB netdev's hardware address ends with its port's GUID.
std::vector<RailEnd> infiniband_ends(RailEnd port, const std::vector<InterfaceAddress>& interfaces) {
  std::erase_if(port.pkeys, [](std::uint16_t key) { return partition_of(key) == 0; });
  std::ranges::stable_partition(port.pkeys, is_full_member);
  std::string guid;
  for (const std::byte byte : std::span(port.gid).last(8))
    guid += fmt::format(":{:02x}", static_cast<int>(byte));
  std::vector<RailEnd> ends;
  for (const InterfaceAddress& interface : interfaces) {
    if (interface.address.is_link_local()) continue;
    const std::string folder = "/sys/class/net/" + interface.netdev.substr(0, interface.netdev.find(':'));
    if (!sysfs_text(folder + "/address").ends_with(guid + "\n")) continue;
    const auto own =
        static_cast<std::uint16_t>(std::strtoul(sysfs_text(folder + "/pkey").c_str(), nullptr, 16));
    std::ranges::stable_partition(
        ends.emplace_back(with_address(port, interface)).pkeys,
        [own](std::uint16_t key) { return partition_of(key) == partition_of(own); });
  }
  if (ends.empty()) ends.push_back(std::move(port));
  return ends;
}

// A link-local GID of RoCE v2 needs IPv6 to find its neighbour, and one of v1 needs nothing.
std::vector<RailEnd> roce_ends(const RailEnd& port, const std::vector<ibv_gid_entry>& gids,
                               const ibv_port_attr& attributes,
                               const std::vector<InterfaceAddress>& interfaces) {
  std::vector<RailEnd> routable;
  std::vector<RailEnd> link_local;
  for (const ibv_gid_entry& entry : gids) {
    RailEnd end = with_gid(port, entry, attributes);
    const SocketAddress address = SocketAddress::parse(end.rail.gid).value_or(SocketAddress());
    const auto interface = std::ranges::find(
        interfaces, address.bytes(), [](const InterfaceAddress& each) { return each.address.bytes(); });
    std::array<char, IF_NAMESIZE> netdev{};
    if (!address.is_link_local()) {
      if (interface != interfaces.end()) routable.push_back(with_address(std::move(end), *interface));
    } else if (address.is_ipv6() && (end.wire == Wire::roce_v1 || interface != interfaces.end()) &&
               if_indextoname(entry.ndev_ifindex, netdev.data()) != nullptr) {
      end.rail.netdev = netdev.data();
      // A virtual function that nobody has given an address is waiting for its pod or guest.
      end.spare =
          access(fmt::format("/sys/class/infiniband/{}/device/physfn", port.rail.device).c_str(), F_OK) == 0;
      link_local.push_back(std::move(end));
    }
  }
  if (!routable.empty()) return routable;
  return link_local.empty() && !port.rail.active ? std::vector{port} : link_local;
}

}  // namespace

Attempt<ibv_port_attr> query_port(ibv_context* context, unsigned port) {
  ibv_port_attr attributes{};
  if (const int error = ibv_query_port(context, static_cast<std::uint8_t>(port), &attributes); error != 0) {
    return fail(errno_error(error, "ibv_query_port"));
  }
  return attributes;
}

Rail describe_port(ibv_context* context, unsigned port, const ibv_port_attr& attributes) {
  const bool is_ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  return {.device = ibv_get_device_name(context->device),
          .port = port,
          .active = attributes.state == IBV_PORT_ACTIVE,
          .mtu_bytes = mtu_in_bytes(attributes.active_mtu),
          .link_layer = is_ethernet ? "ethernet" : "infiniband",
          .lid = is_ethernet ? 0U : attributes.lid};
}

std::vector<ibv_gid_entry> gids_of(ibv_context* context, unsigned port, const ibv_port_attr& attributes) {
  // The kernel takes at most 64 KiB of entries, and gives only those in use.
  std::vector<ibv_gid_entry> table(2000);
  const ssize_t count = ibv_query_gid_table(context, table.data(), table.size(), 0);
  if (count < 0) return read_gids_singly(context, port, std::min<unsigned>(attributes.gid_tbl_len, kMaxGids));
  table.resize(static_cast<std::size_t>(count));
  std::erase_if(table,
                [port](const auto& entry) { return entry.port_num != port || entry.gid_index >= kMaxGids; });
  return table;
}

std::vector<std::uint16_t> pkeys_of(ibv_context* context, unsigned port, const ibv_port_attr& attributes) {
  std::vector<std::uint16_t> keys;
  for (int index = 0; index < attributes.pkey_tbl_len; ++index) {
    __be16 key = 0;
    keys.push_back(ibv_query_pkey(context, static_cast<std::uint8_t>(port), index, &key) == 0 ? be16toh(key)
                                                                                              : 0);
  }
  return keys;
}

Wire wire_of(const ibv_gid_entry& entry, const ibv_port_attr& attributes) {
  if (attributes.link_layer != IBV_LINK_LAYER_ETHERNET) return Wire::infiniband;
  return entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? Wire::roce_v2 : Wire::roce_v1;
}

std::vector<RailEnd> ends_of_port(ibv_context* context, unsigned port, const ibv_port_attr& attributes,
                                  const std::vector<InterfaceAddress>& interfaces) {
  RailEnd end{.rail = describe_port(context, port, attributes), .wire = Wire::roce_v2};
  const std::vector<ibv_gid_entry> gids = gids_of(context, port, attributes);
  if (attributes.link_layer == IBV_LINK_LAYER_ETHERNET) return roce_ends(end, gids, attributes, interfaces);
  end.wire = Wire::infiniband;
  end.sm_lid = attributes.sm_lid;
  end.needs_grh = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  end.pkeys = pkeys_of(context, port, attributes);
  return infiniband_ends(gids.empty() ? end : with_gid(end, gids.front(), attributes), interfaces);
}

}  // namespace verbena::transfer
