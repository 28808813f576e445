#include "os/socket.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/text.hpp"

namespace verbena {
namespace {

Result<Fd> open_tcp_socket(const SocketAddress& address) {
  Fd socket(::socket(address.get()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return fail_errno(address.text());
  // Loopback has no congestion, and where BBR is the default its pacing halves the speed. Anyone may pick
  // Reno.
  if (address.is_loopback()) setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
  return socket;
}

template <class Query>
std::optional<SocketAddress> query_socket_address(int socket, const Query& query) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return query(socket, address, &size) == 0 ? SocketAddress::from(address) : std::nullopt;
}

unsigned netmask_bits(const sockaddr* mask) {
  const auto parsed = SocketAddress::from(mask);
  if (!parsed) return 0;
  unsigned bits = 0;
  for (const char byte : parsed->bytes()) bits += std::popcount(static_cast<unsigned char>(byte));
  return bits;
}

}  // namespace

std::optional<SocketAddress> SocketAddress::from(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return {};
  SocketAddress result;
  std::memcpy(&result.storage_, address,
              address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  if (result.is_ipv6() && IN6_IS_ADDR_V4MAPPED(&result.storage_.sin6_addr)) {
    sockaddr_in plain{.sin_family = AF_INET, .sin_port = result.storage_.sin6_port};
    std::memcpy(&plain.sin_addr, result.bytes().substr(12).data(), sizeof plain.sin_addr);
    result.storage_ = {};
    std::memcpy(&result.storage_, &plain, sizeof plain);
  }
  return result;
}

std::optional<SocketAddress> SocketAddress::parse(const std::string& ip, std::uint16_t port) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  if (inet_pton(AF_INET, ip.c_str(), &v4.sin_addr) == 1) return from(reinterpret_cast<sockaddr*>(&v4));
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  if (inet_pton(AF_INET6, ip.c_str(), &v6.sin6_addr) == 1) return from(reinterpret_cast<sockaddr*>(&v6));
  return std::nullopt;
}

std::string_view SocketAddress::bytes() const {
  const auto* start = reinterpret_cast<const char*>(&storage_);
  if (is_ipv6()) return {start + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr)};
  return {start + offsetof(sockaddr_in, sin_addr), sizeof(in_addr)};
}

std::string SocketAddress::ip() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_ipv6() ? AF_INET6 : AF_INET, bytes().data(), text.data(), text.size());
  return text.data();
}

std::string SocketAddress::text() const {
  return is_ipv6() ? fmt::format("[{}]:{}", ip(), port()) : fmt::format("{}:{}", ip(), port());
}

bool SocketAddress::is_loopback() const {
  return is_ipv6() ? IN6_IS_ADDR_LOOPBACK(&storage_.sin6_addr) : bytes().front() == 127;
}

bool SocketAddress::is_link_local() const {
  return is_ipv6() ? IN6_IS_ADDR_LINKLOCAL(&storage_.sin6_addr) : bytes().starts_with("\xa9\xfe");
}

bool SocketAddress::shares_prefix(const SocketAddress& other, unsigned bits) const {
  if (is_ipv6() != other.is_ipv6()) return false;
  for (std::size_t i = 0; i < bytes().size() && bits > 0; ++i) {
    const unsigned compared = std::min(bits, 8U);
    if (static_cast<unsigned char>(bytes()[i] ^ other.bytes()[i]) >> (8 - compared) != 0) return false;
    bits -= compared;
  }
  return true;
}

Result<HostPort> parse_host_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (colon == std::string_view::npos ||
      (!bracketed && host.find_first_of(":[]") != std::string_view::npos)) {
    return invalid(quoted_text(text) + " is not HOST:PORT or [IPV6]:PORT");
  }
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto port = parse_uint(text.substr(colon + 1));
  if (!port || *port > UINT16_MAX) return invalid(quoted_text(text) + ": the port must be from 0 to 65535");
  return HostPort{std::string(host), static_cast<std::uint16_t>(*port)};
}

Result<std::vector<SocketAddress>> resolve(const HostPort& name) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV | AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int status = getaddrinfo(name.host.empty() ? nullptr : name.host.c_str(),
                                 std::to_string(name.port).c_str(), &hints, &first);
  if (status != 0) return fail(Cause::failed, quoted_text(name.host) + ": " + gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto address = SocketAddress::from(entry->ai_addr)) addresses.push_back(*address);
  }
  if (addresses.empty()) return fail(Cause::failed, quoted_text(name.host) + " has no IP address");
  return addresses;
}

Result<std::vector<InterfaceAddress>> interface_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return fail_errno("getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (const auto address = SocketAddress::from(entry->ifa_addr)) {
      addresses.push_back({entry->ifa_name, *address, netmask_bits(entry->ifa_netmask)});
    }
  }
  return addresses;
}

Result<Fd> listen_tcp(const SocketAddress& address) {
  VERBENA_ASSIGN(Fd socket, open_tcp_socket(address));
  try_socket_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(socket.get(), address.get(), address.size()) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
    const int error = errno;
    return fail(errno_error(error, "cannot listen on " + address.text()));
  }
  return socket;
}

Result<Fd> start_connect(const SocketAddress& address) {
  VERBENA_ASSIGN(Fd socket, open_tcp_socket(address));
  const int error = connect(socket.get(), address.get(), address.size()) == 0 ? 0 : errno;
  if (error != 0 && error != EINPROGRESS) return fail(errno_error(error, "cannot reach " + address.text()));
  return socket;
}

Result<> connect_outcome(int socket, const SocketAddress& address) {
  int error = 0;
  socklen_t size = sizeof error;
  if (getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) != 0) error = errno;
  if (error != 0) return fail(errno_error(error, "cannot reach " + address.text()));
  return {};
}

std::optional<SocketAddress> local_address(int socket) { return query_socket_address(socket, getsockname); }
std::optional<SocketAddress> peer_address(int socket) { return query_socket_address(socket, getpeername); }

void try_socket_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

void set_non_blocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

}  // namespace verbena
