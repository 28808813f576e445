#pragma once

#include <optional>
#include <string>

namespace verbena {

// For a member of JSON that is null, and never an empty string.
inline std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace verbena
