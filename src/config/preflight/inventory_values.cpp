#include "config/preflight/inventory_values.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace verbena {
namespace {

// The hex digits of `text` without its separators; empty if it holds anything else.
std::string hex_digits_of(std::string_view text) {
  std::string digits = to_lower(trim(text));
  if (digits.starts_with("0x")) digits.erase(0, 2);
  std::erase_if(digits, [](char c) { return c == ':' || c == '-' || c == '.'; });
  return digits.find_first_not_of("0123456789abcdef") == std::string::npos ? digits : "";
}

std::string in_groups(const std::string& digits, std::size_t group) {
  std::string text;
  for (std::size_t at = 0; at < digits.size(); at += group) {
    text += (at == 0 ? "" : ":") + digits.substr(at, group);
  }
  return text;
}

std::optional<std::string> one_address(std::string_view text) {
  const std::string address(trim(text.substr(0, text.find('/'))));
  const int family = address.find(':') == std::string::npos ? AF_INET : AF_INET6;
  in6_addr bytes{};
  std::array<char, INET6_ADDRSTRLEN> canonical{};
  if (inet_pton(family, address.c_str(), &bytes) != 1) return {};
  return inet_ntop(family, &bytes, canonical.data(), canonical.size());
}

}  // namespace

std::optional<double> parse_rate_gbps(std::string_view text) {
  static constexpr std::array<std::string_view, 10> kUnits{"",    "g",    "gb",     "gb/s",     "gb/sec",
                                                           "gbe", "gbps", "gbit/s", "gbit/sec", "gbit"};
  const std::string lower = to_lower(trim(text.substr(0, text.find('('))));
  const std::size_t end = std::min(lower.find('g'), lower.size());
  const auto rate = parse_double(std::string_view(lower).substr(0, end));
  if (!rate || *rate <= 0 || std::ranges::find(kUnits, lower.substr(end)) == kUnits.end()) return {};
  return rate;
}

std::optional<FabricKind> parse_fabric_kind(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "ib") return FabricKind::infiniband;
  if (word == "iwarp") return FabricKind::iw;
  return kFabricKinds.parse(word);
}

std::optional<std::string> canonical_mac(std::string_view text) {
  const std::string digits = hex_digits_of(text);
  if (digits.size() != 12 && digits.size() != 40) return {};
  return in_groups(digits, 2);
}

std::optional<std::string> canonical_guid(std::string_view text) {
  const std::string digits = hex_digits_of(text);
  if (digits.size() != 16) return {};
  return in_groups(digits, 4);
}

std::optional<std::string> guid_of_gid(std::string_view text) {
  const std::string digits = hex_digits_of(text);
  if (digits.size() != 32) return {};
  const std::string lower_half = digits.substr(16);
  return lower_half.find_first_not_of('0') == std::string::npos ? "" : in_groups(lower_half, 4);
}

std::optional<std::string> canonical_pci_slot(std::string_view text) {
  if (trim(text) == ":") return "";  // what the labs' generator writes when it finds none
  auto parts = split(trim(text), ':');
  if (parts.size() == 2) parts.insert(parts.begin(), "0");
  if (parts.size() != 3) return {};
  const auto tail = split(parts[2], '.');
  const auto domain = parse_uint(parts[0], 16);
  const auto bus = parse_uint(parts[1], 16);
  const auto slot = parse_uint(tail[0], 16);
  const auto function = parse_uint(tail.size() == 1 ? "0" : tail[1]);
  if (tail.size() > 2 || !domain || !bus || !slot || !function) return {};
  if (*domain > UINT32_MAX || *bus > 0xff || *slot > 0x1f || *function > 7) return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *slot, *function);
}

// The labs' generator writes the address of every line of /etc/hosts that has the network's name in it.
std::optional<std::string> canonical_address(std::string_view text) {
  const auto words = split_words(text);
  if (words.size() > 1 && std::ranges::all_of(words, [](auto word) { return one_address(word).has_value(); }))
    return "";
  return one_address(text);
}

}  // namespace verbena
