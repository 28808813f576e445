#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace verbena {

struct ListenAddress {
  std::string host;  // a numeric IPv4 or IPv6 address
  std::uint16_t port = 0;

  bool is_ipv6() const { return host.find(':') != std::string::npos; }
  bool is_loopback() const;
  std::string text() const;
  bool operator==(const ListenAddress&) const = default;
};

// "127.0.0.1:9742", "[::1]:9742", "localhost:9742", or ":9742" for every IPv4 address. Port 0 is any free
// one.
Result<ListenAddress> parse_listen_address(std::string_view text);

// Refuses what is not an http or https URL with a host.
Result<> check_http_url(std::string_view url);
// Scheme, host and port alone, for logs: a webhook's path is often its secret.
std::string url_origin(std::string_view url);
bool is_loopback_url(std::string_view url);
// Whether what goes to the URL is hidden from the network: by TLS, or on loopback.
bool is_private_url(std::string_view url);
// Refuses a token, or a password in the URL, that would cross the network in the clear.
Result<> check_credentials_stay_private(std::string_view url, bool has_token);

}  // namespace verbena
