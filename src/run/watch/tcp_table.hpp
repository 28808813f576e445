#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace verbena::run {

// From the text of /proc/PID/net/tcp or tcp6: the connections that carry bulk data to or from another host,
// and not for a well-known service such as a web or file server. Each socket's inode gives its peer's
// address. sock_diag would count the bytes, but asking it loads a module.
std::map<std::uint64_t, std::string> bulk_connections(std::string_view table);

}  // namespace verbena::run
