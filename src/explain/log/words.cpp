#include "explain/log/words.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace verbena::explain {
namespace {

constexpr std::size_t kLongestName = 128;

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_letter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }

template <class Test>
std::string_view leading(std::string_view text, const Test& belongs) {
  const std::string_view start = text.substr(0, kLongestName);
  return start.substr(0, static_cast<std::size_t>(std::ranges::find_if_not(start, belongs) - start.begin()));
}

// An IPv4 address has one spelling, whether or not it came as a GID. The empty GID has none.
std::string spelt(const in6_addr& address) {
  if (IN6_IS_ADDR_UNSPECIFIED(&address)) return {};
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
  return inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address.s6_addr[is_ipv4 ? 12 : 0], text.data(),
                   text.size());
}

template <class Read>
auto first_after(std::string_view text, Labels labels, const Read& read) -> decltype(read(text)) {
  for (const std::string_view label : labels) {
    for (std::string_view rest = after(text, label); !rest.empty(); rest = after(rest, label)) {
      if (auto value = read(rest); value != decltype(value)()) return value;
    }
  }
  return {};
}

}  // namespace

bool mentions_any(std::string_view text, Labels choices) {
  return std::ranges::any_of(choices, [text](std::string_view words) { return mentions(text, words); });
}

std::string_view after(std::string_view text, std::string_view label) {
  const std::size_t place = text.find(label);
  if (place == std::string_view::npos) return {};
  return text.substr(std::min(text.find_first_not_of(' ', place + label.size()), text.size()));
}

std::optional<unsigned> leading_number(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  if (is_hex) text.remove_prefix(2);
  unsigned number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number, is_hex ? 16 : 10);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::string_view leading_name(std::string_view text) {
  std::string_view name = leading(text, [](char letter) {
    return is_letter(letter) || is_digit(letter) || letter == '_' || letter == '-' || letter == '.';
  });
  while (name.ends_with('.')) name.remove_suffix(1);
  return name.starts_with('-') || name.starts_with('.') ? std::string_view() : name;
}

std::string leading_address(std::string_view text) {
  in6_addr address{};
  std::string four(leading(text, [](char letter) { return is_digit(letter) || letter == '.'; }));
  if (four.ends_with('.')) four.pop_back();
  if (inet_pton(AF_INET, four.c_str(), &address) == 1) return four;
  const std::string six(leading(text, [](char letter) {
    return is_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'f') || letter == ':' ||
           letter == '.';
  }));
  return inet_pton(AF_INET6, six.c_str(), &address) == 1 ? spelt(address) : std::string();
}

std::string leading_host(std::string_view text) {
  const std::string address = leading_address(text);
  return address.empty() ? short_host(leading_name(text)) : address;
}

std::optional<unsigned> number_after(std::string_view text, Labels labels) {
  return first_after(text, labels, leading_number);
}

std::string address_after(std::string_view text, Labels labels) {
  return first_after(text, labels, leading_address);
}

std::string host_after(std::string_view text, Labels labels) {
  return first_after(text, labels, leading_host);
}

std::string address_of_bytes(std::string_view text, int base) {
  in6_addr address{};
  text = text.substr(0, text.find_first_of(" \r\n"));
  for (std::uint8_t& byte : address.s6_addr) {
    const auto value = parse_uint(take_until(text, ':'), base);
    if (!value || *value > UINT8_MAX) return {};
    byte = static_cast<std::uint8_t>(*value);
  }
  return spelt(address);
}

bool is_address(std::string_view text) { return !text.empty() && leading_address(text) == text; }

std::string short_host(std::string_view name) {
  const std::size_t dot = name.find('.');
  return std::string(dot == std::string_view::npos || is_address(name) ? name : name.substr(0, dot));
}

std::string without_colours(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    plain += take_until(line, '\x1b');
    if (!line.starts_with('[')) continue;
    line.remove_prefix(std::min(line.find_first_not_of("[0123456789;?"), line.size() - 1) + 1);
  }
  return plain;
}

}  // namespace verbena::explain
