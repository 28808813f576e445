#include "run/watch/tcp_table.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.hpp"
#include "base/units.hpp"

namespace verbena::run {
namespace {

// A congestion window starts at 10 packets, and grows only while the sender fills it.
constexpr std::uint64_t kBulkWindow = 20;
constexpr std::uint64_t kBulkQueue = 16 * kKiB;

struct TcpEnd {
  std::string address;
  std::uint64_t port = 0;

  // Besides the ports of root: NFS, proxies, databases, object stores, trackers and web servers.
  bool is_service() const {
    constexpr std::array kServices{2049U, 3128U, 3306U, 5000U, 5432U, 6379U, 7480U, 8000U, 8020U,
                                   8080U, 8443U, 8888U, 9000U, 9092U, 9200U, 9866U, 27017U};
    return port < 1024 || std::ranges::count(kServices, port) > 0;
  }
  bool is_loopback() const { return address.starts_with("127.") || address == "::1"; }
};

// "0100007F:1F90". The address is printed as 32-bit words, in the machine's byte order.
std::optional<TcpEnd> parse_tcp_end(std::string_view text) {
  const std::string_view digits = take_until(text, ':');
  const auto port = parse_uint(text, 16);
  if (!port || (digits.size() != 8 && digits.size() != 32)) return std::nullopt;
  in6_addr address{};
  for (std::size_t word = 0; word < digits.size() / 8; ++word)
    address.s6_addr32[word] =
        static_cast<std::uint32_t>(parse_uint(digits.substr(8 * word, 8), 16).value_or(0));
  const bool is_mapped = IN6_IS_ADDR_V4MAPPED(&address);
  std::array<char, INET6_ADDRSTRLEN> written{};
  inet_ntop(digits.size() == 8 || is_mapped ? AF_INET : AF_INET6, &address.s6_addr32[is_mapped ? 3 : 0],
            written.data(), written.size());
  return TcpEnd{written.data(), *port};
}

}  // namespace

std::map<std::uint64_t, std::string> bulk_connections(std::string_view table) {
  enum Column : std::uint8_t { kLocal = 1, kRemote = 2, kState = 3, kQueues = 4, kInode = 9, kWindow = 15 };
  constexpr std::string_view kEstablished = "01";
  std::map<std::uint64_t, std::string> found;
  while (!table.empty()) {
    const auto words = split_words(take_until(table, '\n'));
    if (words.size() <= kWindow || words[kState] != kEstablished) continue;
    const auto is_long = [](std::string_view queue) { return parse_uint(queue, 16) >= kBulkQueue; };
    if (parse_uint(words[kWindow]) < kBulkWindow && std::ranges::none_of(split(words[kQueues], ':'), is_long))
      continue;
    const auto local = parse_tcp_end(words[kLocal]);
    const auto remote = parse_tcp_end(words[kRemote]);
    const auto inode = parse_uint(words[kInode]);
    if (local && remote && inode && remote->address != local->address && !remote->is_loopback() &&
        !local->is_service() && !remote->is_service())
      found[*inode] = remote->address;
  }
  return found;
}

}  // namespace verbena::run
