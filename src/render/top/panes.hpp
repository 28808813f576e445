#pragma once

#include <span>

#include "render/top/line.hpp"
#include "render/top/view.hpp"

namespace verbena::top {

// Each pane gives a heading, and then the lines of the rows that it is given.

// With `tall`, each port has a line for each direction. `all` settles the width of the names.
Lines port_pane(std::span<const PortRow* const> shown, std::span<const PortRow* const> all, bool tall,
                const View& view);

// Numbers sort greatest first and names from A, unless reversed. Unknown numbers come last either way.
std::vector<const OwnerRow*> sorted_owners(const std::vector<OwnerRow>& rows, const View& view);
Lines owner_pane(std::span<const OwnerRow* const> shown, std::span<const OwnerRow* const> all,
                 const View& view);

// A line for each alarm, the critical ones first, and then for each problem.
Lines alert_lines(const Screen& screen);
Lines alarm_page(const Screen& screen, std::size_t columns);
Lines help_page();

}  // namespace verbena::top
