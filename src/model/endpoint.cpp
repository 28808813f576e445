#include "model/endpoint.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <initializer_list>

namespace verbena {
namespace {

std::string name_or_number(std::uint64_t value, std::initializer_list<std::string_view> names) {
  const std::string_view name = value < names.size() ? names.begin()[value] : "";
  return name.empty() ? std::to_string(value) : std::string(name);
}

}  // namespace

std::string qp_type_name(std::uint64_t type) {
  constexpr std::uint64_t kDriverType = 0xFF;
  if (type == kDriverType) return "driver";
  return name_or_number(type, {"smi", "gsi", "rc", "uc", "ud", "raw_ipv6", "raw_ethertype", "", "raw_packet",
                               "xrc_ini", "xrc_tgt"});
}

std::string qp_state_name(std::uint64_t state) {
  return name_or_number(state, {"reset", "init", "rtr", "rts", "sqd", "sqe", "err"});
}

std::string cm_state_name(std::uint64_t state) {
  return name_or_number(
      state, {"idle", "addr_query", "addr_resolved", "route_query", "route_resolved", "connect", "disconnect",
              "addr_bound", "listen", "device_removal", "destroying"});
}

std::string srq_type_name(std::uint64_t type) { return name_or_number(type, {"basic", "xrc", "tm"}); }

std::string format_ip_address(std::string_view bytes) {
  constexpr std::string_view kMappedPrefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (bytes.size() == 16 && bytes.starts_with(kMappedPrefix)) bytes.remove_prefix(kMappedPrefix.size());
  if (bytes.size() != 4 && bytes.size() != 16) return {};
  in6_addr aligned{};
  std::memcpy(&aligned, bytes.data(), bytes.size());
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, &aligned, text.data(), text.size());
  return text.data();
}

std::string format_host_port(const std::string& address, unsigned port) {
  return address.find(':') == std::string::npos ? fmt::format("{}:{}", address, port)
                                                : fmt::format("[{}]:{}", address, port);
}

std::string format_socket_address(std::string_view bytes) {
  constexpr std::size_t kAddressAt = 8;  // in sockaddr_in6 and sockaddr_ib alike
  sockaddr_in head{};
  if (bytes.size() < sizeof head) return {};
  std::memcpy(&head, bytes.data(), sizeof head);
  std::string address =
      format_ip_address(head.sin_family == AF_INET ? bytes.substr(4, 4) : bytes.substr(kAddressAt, 16));
  if (head.sin_family == AF_INET || head.sin_family == AF_INET6) {
    return format_host_port(address, ntohs(head.sin_port));
  }
  return head.sin_family == AF_IB ? address : "";
}

}  // namespace verbena
