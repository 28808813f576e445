#include "os/netlink.hpp"

#include <linux/netlink.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/units.hpp"

namespace verbena {
namespace {

// The kernel sizes a dump's replies by the largest buffer that the socket has offered, up to 32 KiB.
constexpr std::size_t kNetlinkBufferBytes = 64 * kKiB;

constexpr std::size_t netlink_aligned(std::size_t bytes) { return (bytes + 3) & ~std::size_t{3}; }

// NLMSG_ERROR and NLMSG_DONE both start with 0 or a negative errno.
Result<bool> netlink_outcome(std::string_view payload) {
  const int status = NetlinkAttribute{0, payload}.as<int>().value_or(0);
  if (status < 0) return fail(errno_error(-std::max(status, -4095), "netlink"));
  return true;
}

Failure no_answer_in_time() { return fail(Cause::timed_out, "netlink: no complete answer in time"); }

}  // namespace

std::optional<NetlinkAttribute> NetlinkAttributes::next() {
  const auto header = NetlinkAttribute{0, rest_}.as<nlattr>();
  if (!header || header->nla_len < sizeof(nlattr) || header->nla_len > rest_.size()) return std::nullopt;
  const NetlinkAttribute attribute{static_cast<std::uint16_t>(header->nla_type & NLA_TYPE_MASK),
                                   rest_.substr(sizeof(nlattr), header->nla_len - sizeof(nlattr))};
  rest_.remove_prefix(std::min(rest_.size(), netlink_aligned(header->nla_len)));
  return attribute;
}

std::optional<NetlinkAttribute> NetlinkAttributes::find(std::uint16_t type) const {
  for (NetlinkAttributes list = *this; const auto attribute = list.next();) {
    if (attribute->type == type) return attribute;
  }
  return std::nullopt;
}

NetlinkRequest& NetlinkRequest::add_header(std::string_view bytes) {
  payload += bytes;
  payload.resize(netlink_aligned(payload.size()));
  return *this;
}

NetlinkRequest& NetlinkRequest::add(std::uint16_t attribute, std::string_view bytes) {
  const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + bytes.size()), attribute};
  return add_header(raw_bytes_of(header)).add_header(bytes);
}

Result<bool> read_netlink_datagram(std::string_view datagram, std::uint32_t sequence, bool dump,
                                   const NetlinkHandler& handler) {
  while (!datagram.empty()) {
    const auto header = NetlinkAttribute{0, datagram}.as<nlmsghdr>();
    if (!header || header->nlmsg_len < sizeof(nlmsghdr) || header->nlmsg_len > datagram.size()) {
      return fail(Cause::malformed, "netlink: a reply is cut short");
    }
    const std::string_view payload = datagram.substr(sizeof(nlmsghdr), header->nlmsg_len - sizeof(nlmsghdr));
    datagram.remove_prefix(std::min(datagram.size(), netlink_aligned(header->nlmsg_len)));
    if (header->nlmsg_seq != sequence || header->nlmsg_type == NLMSG_NOOP) continue;
    if (header->nlmsg_type == NLMSG_ERROR || header->nlmsg_type == NLMSG_DONE)
      return netlink_outcome(payload);
    VERBENA_TRY(handler(payload));
    if (!dump) return true;
  }
  return false;
}

NetlinkSocket::NetlinkSocket(Fd fd) : fd_(std::move(fd)), buffer_(kNetlinkBufferBytes) {}

Result<NetlinkSocket> NetlinkSocket::open(int protocol) {
  Fd fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  if (!fd) return fail_errno("netlink socket");
  return NetlinkSocket(std::move(fd));
}

Result<> NetlinkSocket::send(const NetlinkRequest& request) {
  const nlmsghdr header{
      .nlmsg_len = static_cast<std::uint32_t>(sizeof(nlmsghdr) + request.payload.size()),
      .nlmsg_type = request.type,
      .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | (request.dump ? NLM_F_DUMP : 0)),
      .nlmsg_seq = ++sequence_};
  const std::string message = std::string(raw_bytes_of(header)) + request.payload;
  while (::send(fd_.get(), message.data(), message.size(), 0) < 0) {
    if (errno != EINTR) return fail_errno("netlink");
  }
  return {};
}

Result<std::string_view> NetlinkSocket::receive(MonoTime deadline) {
  // The kernel answers inside send, which can be slow, so a reply may be waiting although the time is up.
  do {
    sockaddr_nl sender{};
    socklen_t sender_bytes = sizeof sender;
    const ssize_t got = ::recvfrom(fd_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT | MSG_TRUNC,
                                   reinterpret_cast<sockaddr*>(&sender), &sender_bytes);
    if (got > std::ssize(buffer_)) return fail(Cause::malformed, "netlink: a reply is too long");
    // Only the kernel has port 0.
    if (got >= 0 && sender.nl_pid == 0)
      return std::string_view(buffer_.data(), static_cast<std::size_t>(got));
    if (got < 0 && errno != EAGAIN && errno != EINTR) return fail_errno("netlink");
    pollfd readable{fd_.get(), POLLIN, 0};
    ::poll(&readable, 1, poll_timeout_ms(deadline));
  } while (mono_now() < deadline);
  return no_answer_in_time();
}

Result<> NetlinkSocket::exchange(const NetlinkRequest& request, MonoTime deadline,
                                 const NetlinkHandler& handler) {
  VERBENA_TRY(send(request));
  for (bool complete = false; !complete;) {
    VERBENA_ASSIGN(const std::string_view datagram, receive(deadline));
    VERBENA_ASSIGN(complete, read_netlink_datagram(datagram, sequence_, request.dump, handler));
    if (!complete && mono_now() >= deadline) return no_answer_in_time();
  }
  return {};
}

}  // namespace verbena
