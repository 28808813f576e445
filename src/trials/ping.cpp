#include "trials/ping.hpp"

#include <fmt/core.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/find_program.hpp"
#include "os/subprocess.hpp"

namespace verbena::probe {
namespace {

// The same for IPv4 and IPv6. A ping socket replaces the id, so the token tells our replies from others.
struct Echo {
  std::uint8_t type = 0;
  std::uint8_t code = 0;
  std::uint16_t checksum = 0;
  std::uint16_t id = 0;
  std::uint16_t sequence = 0;
  std::uint64_t token = 0;
};

Echo echo_request(bool ipv6, std::uint64_t token) {
  Echo echo{.type = static_cast<std::uint8_t>(ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO), .token = token};
  std::array<std::uint16_t, sizeof echo / 2> words{};
  std::memcpy(words.data(), &echo, sizeof echo);
  std::uint32_t sum = 0;
  for (const std::uint16_t word : words) sum += word;
  while (sum > 0xFFFF) sum = (sum & 0xFFFFU) + (sum >> 16U);
  echo.checksum = static_cast<std::uint16_t>(~sum);
  return echo;
}

Failure no_echo(const SocketAddress& target, Duration timeout) {
  return fail(Cause::timed_out,
              fmt::format("no answer from {} within {}", target.ip(), format_duration(timeout)));
}

// A firewall's refusal is EPERM, which must not pass for a lack of privilege.
Failure echo_failure(const SocketAddress& target) {
  return fail(Cause::failed, errno_error(errno, "ping " + target.ip()).message);
}

// A raw IPv4 socket gives the IP header too, so the echo is taken from the end.
Result<bool> await_echo(int socket, const SocketAddress& target, std::uint64_t token, MonoTime deadline) {
  pollfd readable{socket, POLLIN, 0};
  while (mono_now() < deadline) {
    if (poll(&readable, 1, poll_timeout_ms(deadline)) <= 0) continue;
    std::array<char, 256> packet{};
    const ssize_t length = recv(socket, packet.data(), packet.size(), MSG_DONTWAIT);
    if (length < 0 && errno != EAGAIN) return echo_failure(target);
    Echo reply;
    if (length < static_cast<ssize_t>(sizeof reply)) continue;
    std::memcpy(&reply, packet.data() + length - sizeof reply, sizeof reply);
    if (reply.token == token && reply.type == (target.is_ipv6() ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY))
      return true;
  }
  return false;
}

Result<Duration> ping_by_socket(int socket, const SocketAddress& target, Duration timeout) {
  constexpr std::chrono::milliseconds kResend{500};
  if (connect(socket, target.get(), target.size()) != 0) return echo_failure(target);
  const MonoTime start = mono_now();
  const auto token = static_cast<std::uint64_t>(start.time_since_epoch().count());
  const Echo request = echo_request(target.is_ipv6(), token);
  for (MonoTime sent = start; sent < start + timeout; sent = mono_now()) {
    if (send(socket, &request, sizeof request, MSG_DONTWAIT) < 0) return echo_failure(target);
    VERBENA_ASSIGN(const bool answered,
                   await_echo(socket, target, token, std::min(sent + kResend, start + timeout)));
    if (answered) return mono_now() - sent;
  }
  return no_echo(target, timeout);
}

// ping exits 1 for no answer, and 2 both for a lack of privilege and for a lack of route.
Result<Duration> ping_by_program(const SocketAddress& target, const std::string& source, Duration timeout) {
  VERBENA_ASSIGN(const std::string program, find_program("ping", {"/usr/bin", "/bin"}));
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(timeout);
  std::vector<std::string> words{"-n", "-c", "1", "-w", std::to_string(seconds.count()), target.ip()};
  if (!source.empty()) words.insert(words.begin(), {"-I", source});
  VERBENA_ASSIGN(const auto output, run_subprocess({program, words, seconds + std::chrono::seconds(1)}));
  if (output.exit_status == 1) return no_echo(target, timeout);
  if (output.exit_status != 0) {
    const bool no_route = output.err.find("unreachable") != std::string::npos ||
                          output.err.find("No route") != std::string::npos;
    const std::string_view last_line = split(trim(output.err), '\n').back();
    return fail(no_route ? Cause::failed : Cause::denied,
                last_line.empty() ? "ping failed" : std::string(last_line));
  }
  const std::size_t at = output.out.find("time=");
  const auto after = split_words(at == std::string::npos ? "" : std::string_view(output.out).substr(at + 5));
  const auto milliseconds = after.empty() ? std::nullopt : parse_double(after.front());
  if (!milliseconds) return fail(Cause::unsupported, "ping's output has no time");
  return from_seconds(*milliseconds / 1000);
}

bool is_own_address(const SocketAddress& address) {
  const auto all = interface_addresses();
  return all && std::ranges::any_of(*all, [&](const InterfaceAddress& own) {
           return own.address.bytes() == address.bytes();
         });
}

}  // namespace

Result<Duration> ping(const SocketAddress& target, const std::optional<Rail::Address>& source,
                      Duration timeout) {
  const int family = target.is_ipv6() ? AF_INET6 : AF_INET;
  const int protocol = target.is_ipv6() ? int{IPPROTO_ICMPV6} : int{IPPROTO_ICMP};
  Fd socket(::socket(family, SOCK_DGRAM | SOCK_CLOEXEC, protocol));
  if (!socket) socket.reset(::socket(family, SOCK_RAW | SOCK_CLOEXEC, protocol));
  // The source address alone does not choose among NICs in one subnet. An address of ours never leaves the
  // host.
  const bool by_netdev = source && !is_own_address(target);
  if (!socket) return ping_by_program(target, by_netdev ? source->netdev : "", timeout);
  if (by_netdev) {
    // Before Linux 5.7 only root may, and then the routing rules decide.
    setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, source->netdev.data(),
               static_cast<socklen_t>(source->netdev.size()));
  }
  const auto from = source ? SocketAddress::parse(source->ip.address) : std::nullopt;
  if (from && bind(socket.get(), from->get(), from->size()) != 0) return echo_failure(*from);
  return ping_by_socket(socket.get(), target, timeout);
}

Result<Duration> ping_self(const Rail& rail, Duration timeout) {
  Result<Duration> result = fail(Cause::not_read, "its addresses are not in this network namespace");
  for (const Rail::Address& own : rail.addresses) {
    const auto address = SocketAddress::parse(own.ip.address);
    if (!address || !is_own_address(*address)) continue;
    result = ping(*address, own, timeout);
    if (!result) break;
  }
  return result;
}

}  // namespace verbena::probe
