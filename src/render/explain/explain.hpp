#pragma once

#include <string>

#include "explain/explanation.hpp"
#include "render/table.hpp"

namespace verbena::explain {

std::string render_text(const Explanation& explanation, const Style& style, std::size_t width);
std::string render_json(const Explanation& explanation);
// A page that stands alone, for a ticket.
std::string render_html(const Explanation& explanation);

}  // namespace verbena::explain
