#include "model/subnet.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

namespace verbena {

bool in_subnet(const std::string& address, const IpAddress& network) {
  const int family = network.is_ipv6() ? AF_INET6 : AF_INET;
  std::array<unsigned char, sizeof(in6_addr)> ours{};
  std::array<unsigned char, sizeof(in6_addr)> theirs{};
  if (inet_pton(family, address.c_str(), ours.data()) != 1 ||
      inet_pton(family, network.address.c_str(), theirs.data()) != 1) {
    return false;
  }
  const unsigned bits = std::min(network.prefix_length.value_or(128), 128U);
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((ours[bit / 8] ^ theirs[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

}  // namespace verbena
