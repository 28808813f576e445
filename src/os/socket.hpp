#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "os/fd.hpp"

namespace verbena {

// An IPv4 or IPv6 address with a port. An IPv4-mapped address is kept as IPv4.
class SocketAddress {
 public:
  SocketAddress() = default;
  // Empty for another family.
  static std::optional<SocketAddress> from(const sockaddr* address);
  // A numeric address: no name is looked up.
  static std::optional<SocketAddress> parse(const std::string& ip, std::uint16_t port = 0);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  socklen_t size() const { return is_ipv6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in); }

  std::string ip() const;
  std::uint16_t port() const { return ntohs(storage_.sin6_port); }
  std::string text() const;  // 198.51.100.1:7471, [::1]:7471

  bool is_ipv6() const { return storage_.sin6_family == AF_INET6; }
  bool is_loopback() const;
  bool is_link_local() const;
  bool shares_prefix(const SocketAddress& other, unsigned bits) const;
  // In network order: 4 bytes, or 16.
  std::string_view bytes() const;

 private:
  sockaddr_in6 storage_{};  // sockaddr_in fits, and has its family and port in the same places
};

struct HostPort {
  std::string host;  // empty in ":7471"
  std::uint16_t port = 0;
};

// HOST:PORT or [IPV6]:PORT. Failures are invalid input.
Result<HostPort> parse_host_port(std::string_view text);
// An empty host stands for every address.
Result<std::vector<SocketAddress>> resolve(const HostPort& name);

struct InterfaceAddress {
  std::string netdev;
  SocketAddress address;
  unsigned prefix_length = 0;
};

Result<std::vector<InterfaceAddress>> interface_addresses();

// Sockets are non-blocking and close on exec.
Result<Fd> listen_tcp(const SocketAddress& address);
// Begins to connect. Once the socket is writable, connect_outcome says how it went.
Result<Fd> start_connect(const SocketAddress& address);
Result<> connect_outcome(int socket, const SocketAddress& address);

// Empty unless it is a connected IP socket (or, for local_address, a bound one).
std::optional<SocketAddress> local_address(int socket);
std::optional<SocketAddress> peer_address(int socket);

// For an option whose absence costs only speed.
void try_socket_option(int socket, int level, int name, int value);
void set_non_blocking(int fd);

}  // namespace verbena
