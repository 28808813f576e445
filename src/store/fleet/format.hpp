#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <string_view>

#include "base/document.hpp"
#include "base/text.hpp"

namespace verbena::fleet {

// That the document's format is one up to `newest`, and that it has the members that it cannot do without.
inline Result<> check_format(const Node& document, std::string_view what, unsigned newest,
                             std::initializer_list<std::string_view> required) {
  const Node* format = document.find("format");
  const auto version = format == nullptr ? std::nullopt : parse_uint(format->text);
  if (!version || *version == 0) return invalid(fmt::format("damaged {}: it has no format number", what));
  if (*version > newest) {
    return invalid(fmt::format("a {} of format {}, from a newer verbena; this one reads up to format {}",
                               what, *version, newest));
  }
  for (const std::string_view name : required) {
    if (document.find(name) == nullptr)
      return invalid(fmt::format("damaged {}: '{}' is missing", what, name));
  }
  return {};
}

}  // namespace verbena::fleet
