#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace verbena {

// Names for the kernel's numbers, which netlink and a dump share. One that is not known stays a number.
std::string qp_type_name(std::uint64_t type);
std::string qp_state_name(std::uint64_t state);
std::string cm_state_name(std::uint64_t state);
std::string srq_type_name(std::uint64_t type);

// 4 or 16 bytes in network order. An IPv4-mapped address is written as IPv4.
std::string format_ip_address(std::string_view bytes);
// "198.51.100.1:7471", "[fe80::1]:7471".
std::string format_host_port(const std::string& address, unsigned port);
// The bytes of a struct sockaddr, as format_host_port; a GID for AF_IB; empty for any other family.
std::string format_socket_address(std::string_view bytes);

}  // namespace verbena
