#pragma once

#include <fmt/core.h>

#include <optional>
#include <string_view>
#include <type_traits>

#include "base/document.hpp"
#include "base/units.hpp"

namespace verbena {

// Fields::read for a number or a duration that must lie from `least` to `most`.
template <class T>
bool read_bounded(Fields& fields, std::string_view name, T& out, std::type_identity_t<T> least,
                  std::type_identity_t<T> most) {
  const Node* node = fields.take(name);
  T value{};
  if (node == nullptr || !fields.check(convert(*node, value))) return false;
  if (value >= least && value <= most) {
    out = value;
    return true;
  }
  if constexpr (std::is_same_v<T, Duration>) {
    return fields.check(
        node->reject(fmt::format("must be from {} to {}", format_duration(least), format_duration(most))));
  } else {
    return fields.check(node->reject(fmt::format("must be from {} to {}", least, most)));
  }
}

template <class T>
bool read_bounded(Fields& fields, std::string_view name, std::optional<T>& out, std::type_identity_t<T> least,
                  std::type_identity_t<T> most) {
  T value{};
  if (!read_bounded(fields, name, value, least, most)) return false;
  out = value;
  return true;
}

}  // namespace verbena
