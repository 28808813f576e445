// LldpListener, of lldp.hpp.
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "collect/cable/lldp.hpp"

namespace verbena {
namespace {

// Bound to the netdev itself, so that it hears a bond's member, and costs other traffic nothing.
Result<Fd> open_lldp_socket(unsigned index) {
  // Where packet sockets are a module, opening one would load it.
  if (access("/proc/net/packet", F_OK) != 0)
    return fail(Cause::unsupported, "the kernel has no packet sockets");
  Fd socket(::socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket && errno == EPERM) return fail(Cause::denied, "hearing LLDP takes root, or CAP_NET_RAW");
  const sockaddr_ll place{
      .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_LLDP), .sll_ifindex = static_cast<int>(index)};
  const packet_mreq group{place.sll_ifindex, PACKET_MR_MULTICAST, ETH_ALEN, {0x01, 0x80, 0xc2, 0, 0, 0x0e}};
  if (!socket || bind(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0 ||
      setsockopt(socket.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &group, sizeof group) != 0)
    return fail_errno("listening for LLDP");
  return socket;
}

}  // namespace

void LldpListener::hear(LldpAnnouncement announcement, MonoTime time) {
  const bool same_port = announcement.neighbour.port == heard_.neighbour.port;
  const bool is_withdrawn = announcement.lifetime == Duration::zero();
  if (!same_port && (is_withdrawn || (heard_.is_named && !announcement.is_named && time < expires_))) return;
  expires_ = is_withdrawn ? MonoTime() : time + announcement.lifetime;
  heard_ = std::move(announcement);
}

// Frames have no time of arrival here, since asking for one makes the kernel time every packet of the node.
// So a neighbour may outlast its lifetime by the time between two calls.
void LldpListener::drain() {
  constexpr int kMostFrames = 4096;
  std::array<char, ETH_DATA_LEN> frame{};
  for (int count = 0; count < kMostFrames; ++count) {
    const ssize_t length = recv(socket_.get(), frame.data(), frame.size(), 0);
    // The socket reports once that its netdev was set down, and goes on.
    if (length < 0 && errno != ENETDOWN) return;
    if (auto heard = parse_lldp_frame({frame.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))}))
      hear(std::move(*heard), mono_now());
  }
}

Result<Neighbour> LldpListener::listen(const std::string& netdev) {
  const unsigned index = if_nametoindex(netdev.c_str());
  if (index == 0) return fail_errno(netdev);
  if (!socket_ || index != index_) {
    VERBENA_ASSIGN(socket_, open_lldp_socket(index));
    index_ = index;
  }
  drain();
  if (const Neighbour* heard = neighbour(mono_now())) return *heard;
  return fail(Cause::unsupported, "no LLDP frame has come");
}

}  // namespace verbena
