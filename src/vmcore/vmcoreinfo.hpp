#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "vmcore/memory.hpp"

namespace verbena::vmcore {

// The KEY=VALUE lines that a kernel leaves for readers of its dump.
struct VmcoreInfo {
  std::map<std::string, std::string, std::less<>> values;

  static VmcoreInfo parse(std::string_view text) {
    VmcoreInfo info;
    for (const std::string_view line : split_lines(text)) {
      const std::size_t equals = line.find('=');
      if (equals != std::string_view::npos)
        info.values.emplace(line.substr(0, equals), line.substr(equals + 1));
    }
    return info;
  }

  std::string text(std::string_view key) const {
    const auto found = values.find(key);
    return found == values.end() ? "" : found->second;
  }
  std::optional<Address> symbol(const std::string& name) const {
    return parse_uint(text("SYMBOL(" + name + ")"), 16);
  }
};

}  // namespace verbena::vmcore
