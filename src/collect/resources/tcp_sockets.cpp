#include "collect/resources/tcp_sockets.hpp"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>

#include "collect/resources/loaded_module.hpp"
#include "model/endpoint.hpp"

namespace verbena {
namespace {

constexpr std::uint16_t kDiagCgroupId = 21;  // INET_DIAG_CGROUP_ID, which older headers lack
constexpr std::uint32_t kEstablishedState = 1U << 1U;

bool is_service_port(unsigned port) {
  // GPFS, NFS, iSCSI, NVMe, Redis, HTTP and S3, BeeGFS, HDFS and Kafka; then Ceph's and Slurm's daemons.
  constexpr std::array kPorts{1191U, 2049U, 3260U, 4420U, 6379U, 8000U, 8080U,
                              8443U, 9000U, 8003U, 8005U, 8020U, 9866U, 9092U};
  return port < 1024 || std::ranges::count(kPorts, port) > 0 || (port >= 6789 && port <= 7568);
}

std::string socket_address(const inet_diag_msg& message, std::string_view bytes) {
  return format_ip_address(message.idiag_family == AF_INET ? bytes.substr(0, 4) : bytes);
}

TcpSocket parse_tcp_socket(const inet_diag_msg& message, std::string_view attributes) {
  TcpSocket socket{.cookie = std::uint64_t{message.id.idiag_cookie[1]} << 32U | message.id.idiag_cookie[0],
                   .inode = message.idiag_inode,
                   .peer = socket_address(message, raw_bytes_of(message.id.idiag_dst))};
  for (NetlinkAttributes list(attributes); auto attribute = list.next();) {
    if (attribute->type == kDiagCgroupId) socket.cgroup_id = attribute->as<std::uint64_t>().value_or(0);
    if (attribute->type != INET_DIAG_INFO) continue;
    attribute->payload.remove_prefix(
        std::min(attribute->payload.size(), offsetof(tcp_info, tcpi_bytes_acked)));
    socket.sent_bytes = attribute->as<std::uint64_t>().value_or(0);
  }
  return socket;
}

}  // namespace

Result<> check_tcp_diag(const Root& host) {
  VERBENA_ASSIGN(const bool loaded, module_is_loaded(host, "tcp_diag"));
  if (loaded || !Root().exists("/proc/modules")) return {};
  const auto built_in =
      Root().read_text("/proc/sys/kernel/osrelease").and_then([&host](const std::string& release) {
        return host.read("/lib/modules/" + release + "/modules.builtin");
      });
  if (built_in && built_in->find("/tcp_diag.ko") != std::string::npos) return {};
  return fail(Cause::unsupported, "who sends over TCP is unknown until `modprobe tcp_diag`");
}

Result<std::vector<TcpSocket>> read_tcp_sockets(NetlinkChannel& channel, MonoTime deadline) {
  std::vector<TcpSocket> sockets;
  std::set<std::string> own_addresses;
  const auto take = [&](std::string_view payload) -> Result<> {
    const auto message = NetlinkAttribute{0, payload}.as<inet_diag_msg>();
    if (!message) return fail(Cause::malformed, "netlink: a socket's record is cut short");
    if (is_service_port(ntohs(message->id.idiag_sport)) || is_service_port(ntohs(message->id.idiag_dport)))
      return {};
    own_addresses.insert(socket_address(*message, raw_bytes_of(message->id.idiag_src)));
    sockets.push_back(parse_tcp_socket(*message, payload.substr(sizeof *message)));
    return {};
  };
  for (const int family : {AF_INET, AF_INET6}) {
    const inet_diag_req_v2 wanted{.sdiag_family = static_cast<std::uint8_t>(family),
                                  .sdiag_protocol = IPPROTO_TCP,
                                  .idiag_ext = 1U << (INET_DIAG_INFO - 1U),
                                  .idiag_states = kEstablishedState};
    NetlinkRequest request{.type = SOCK_DIAG_BY_FAMILY, .dump = true};
    VERBENA_TRY(channel.exchange(request.add_header(raw_bytes_of(wanted)), deadline, take));
  }
  // Both ends of a connection within the host are in the list.
  std::erase_if(sockets, [&](const TcpSocket& socket) { return own_addresses.contains(socket.peer); });
  return sockets;
}

}  // namespace verbena
