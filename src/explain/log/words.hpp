#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// Picks single values out of a line. A name that comes from here is safe in a shell.
namespace verbena::explain {

using Labels = std::initializer_list<std::string_view>;

inline bool mentions(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}
bool mentions_any(std::string_view text, Labels choices);

// What follows `label` and any spaces; empty if the label is not there.
std::string_view after(std::string_view text, std::string_view label);

// The number, name or address at the start of `text`. A number may be hexadecimal, with "0x".
std::optional<unsigned> leading_number(std::string_view text);
std::string_view leading_name(std::string_view text);
std::string leading_address(std::string_view text);
// An address, or else a host's name.
std::string leading_host(std::string_view text);

// The first of those that follows one of the labels.
std::optional<unsigned> number_after(std::string_view text, Labels labels);
std::string address_after(std::string_view text, Labels labels);
std::string host_after(std::string_view text, Labels labels);

// A GID as 16 bytes between colons, written as an IP address.
std::string address_of_bytes(std::string_view text, int base);

bool is_address(std::string_view text);
// Without its domain, as the libraries print it. An address stays whole.
std::string short_host(std::string_view name);

std::string without_colours(std::string_view line);

}  // namespace verbena::explain
