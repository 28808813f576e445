#pragma once

#include <string>
#include <string_view>

#include "base/document.hpp"
#include "model/links.hpp"

namespace verbena::fleet {

inline constexpr std::string_view kLinksKind = "verbena-links";
inline constexpr int kLinksFormat = 1;

std::string encode_links(const LinkTest& test);
// A damaged or newer file is invalid input. Every index in the result is in range.
Result<LinkTest> decode_links(const Node& document);

}  // namespace verbena::fleet
