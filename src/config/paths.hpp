#pragma once

#include <string>
#include <string_view>

#include "base/document.hpp"

namespace verbena {

// Reads the path `name` of a table. A relative one is taken from `folder`, which holds the configuration
// file.
inline bool read_path(Fields& fields, std::string_view name, const std::string& folder, std::string& path) {
  if (!fields.read(name, path)) return false;
  if (!path.empty() && !path.starts_with('/') && !folder.empty()) path = folder + "/" + path;
  return true;
}

}  // namespace verbena
