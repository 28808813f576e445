#include "os/peer_user.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/files.hpp"
#include "os/netlink.hpp"
#include "os/socket.hpp"

namespace verbena {
namespace {

Result<inet_diag_msg> find_tcp_socket(const SocketAddress& from, const SocketAddress& to) {
  inet_diag_req_v2 wanted{.sdiag_family = static_cast<std::uint8_t>(from.is_ipv6() ? AF_INET6 : AF_INET),
                          .sdiag_protocol = IPPROTO_TCP,
                          .id = {.idiag_sport = htons(from.port()),
                                 .idiag_dport = htons(to.port()),
                                 .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  std::memcpy(wanted.id.idiag_src, from.bytes().data(), from.bytes().size());
  std::memcpy(wanted.id.idiag_dst, to.bytes().data(), to.bytes().size());
  NetlinkRequest request{.type = SOCK_DIAG_BY_FAMILY};
  request.add_header(raw_bytes_of(wanted));
  VERBENA_ASSIGN(NetlinkSocket kernel, NetlinkSocket::open(NETLINK_SOCK_DIAG));
  inet_diag_msg found{};
  VERBENA_TRY(kernel.exchange(request, mono_now() + std::chrono::seconds(5), [&](std::string_view payload) {
    found = NetlinkAttribute{0, payload}.as<inet_diag_msg>().value_or(found);
    return Result<>();
  }));
  // A closed socket is reported as root's, with no inode. For one that is gone, a listener on its port
  // answers.
  if (found.idiag_inode == 0 || found.id.idiag_dport != wanted.id.idiag_dport)
    return fail(Cause::gone, "the other end has closed");
  return found;
}

// In a user namespace, one id stands for all users that have none there.
bool stands_for_unmapped_users(uid_t user) {
  constexpr std::uint64_t kUsualOverflowId = 65534;
  const std::string overflow = read_file("/proc/sys/kernel/overflowuid", kKiB).value_or("");
  if (user != parse_uint(overflow).value_or(kUsualOverflowId)) return false;
  const std::string map = read_file("/proc/self/uid_map", 64 * kKiB).value_or("");
  return split_words(map) != std::vector<std::string_view>{"0", "0", "4294967295"};
}

}  // namespace

Result<uid_t> peer_user(int socket) {
  const auto here = local_address(socket);
  const auto there = peer_address(socket);
  if (!here || !there) return fail(Cause::gone, "the connection has ended");
  VERBENA_ASSIGN(const inet_diag_msg found, find_tcp_socket(*there, *here));
  if (stands_for_unmapped_users(found.idiag_uid))
    return fail(Cause::denied, "its user has no id in this user namespace");
  return found.idiag_uid;
}

}  // namespace verbena
