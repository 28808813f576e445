#include "trials/routes.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include "model/subnet.hpp"
#include "os/netlink.hpp"
#include "os/socket.hpp"

namespace verbena::probe {
namespace {

// Given an interface, the kernel takes any address to be on its link, unless it is asked for the route's own
// entry.
bool kernel_routes_through(const Rail::Address& source, const std::string& target, Duration timeout) {
  const auto from = SocketAddress::parse(source.ip.address);
  const auto to = SocketAddress::parse(target);
  const std::uint32_t index = if_nametoindex(source.netdev.c_str());
  auto socket = NetlinkSocket::open(NETLINK_ROUTE);
  if (!from || !to || from->is_ipv6() != to->is_ipv6() || index == 0 || !socket) return false;
  const auto bits = static_cast<unsigned char>(8 * to->bytes().size());
  NetlinkRequest request{.type = RTM_GETROUTE};
  request.add_header(raw_bytes_of(rtmsg{.rtm_family = static_cast<unsigned char>(to->get()->sa_family),
                                        .rtm_dst_len = bits,
                                        .rtm_src_len = bits,
                                        .rtm_flags = RTM_F_FIB_MATCH}));
  request.add(RTA_DST, to->bytes()).add(RTA_SRC, from->bytes()).add(RTA_OIF, raw_bytes_of(index));
  bool routed = false;
  const auto take_route = [&](std::string_view payload) -> Result<> {
    const auto route = NetlinkAttribute{0, payload}.as<rtmsg>();
    if (!route || route->rtm_type != RTN_UNICAST) return {};
    const auto out = NetlinkAttributes(payload.substr(sizeof *route)).find(RTA_OIF);
    routed = !out || out->as<std::uint32_t>() == index;  // A route of several paths names no one interface.
    return {};
  };
  return socket->exchange(request, mono_now() + timeout, take_route) && routed;
}

}  // namespace

std::optional<RailRoute> find_route(const Rail& rail, const std::vector<std::string>& targets,
                                    Duration timeout) {
  for (const bool on_link : {true, false}) {
    for (std::size_t index = 0; index < targets.size(); ++index) {
      for (const Rail::Address& source : rail.addresses) {
        if (on_link ? in_subnet(targets[index], source.ip)
                    : kernel_routes_through(source, targets[index], timeout)) {
          return RailRoute{source, index};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace verbena::probe
