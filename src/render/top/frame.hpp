#pragma once

#include "render/top/line.hpp"
#include "render/top/view.hpp"

namespace verbena::top {

inline constexpr std::size_t kLeastColumns = 60;
inline constexpr std::size_t kLeastRows = 12;

// Exactly view.rows lines of view.columns each. Brings the view's scroll positions into range.
Lines draw_frame(const Screen& screen, View& view);

// The main page as text, view.columns wide and as long as it takes to show every port, owner and alarm.
std::string frame_as_text(const Screen& screen, View view, const Style& style);

}  // namespace verbena::top
