#pragma once

// The kernel's sock_diag netlink family.

#include <cstdint>
#include <string>
#include <vector>

#include "os/netlink.hpp"
#include "os/root.hpp"

namespace verbena {

struct TcpSocket {
  std::uint64_t cookie = 0;  // never used again in this boot
  std::uint64_t inode = 0;
  std::uint64_t cgroup_id = 0;  // 0 before Linux 5.8
  std::uint64_t sent_bytes = 0;
  std::string peer;  // an address
};

// Asking for sockets would load tcp_diag, so this fails where the kernel does not have it yet.
Result<> check_tcp_diag(const Root& host);

// The connections to other hosts in the channel's network namespace, apart from those of storage and web
// services.
Result<std::vector<TcpSocket>> read_tcp_sockets(NetlinkChannel& channel, MonoTime deadline);

}  // namespace verbena
