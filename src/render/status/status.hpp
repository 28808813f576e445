#pragma once

#include <string>
#include <vector>

#include "model/snapshot.hpp"
#include "render/table.hpp"

namespace verbena {

struct HeadroomSettings;

// One line for each port, the largest holders, and the headroom. Columns of less weight are dropped to fit
// `width`.
std::string render_status(const Snapshot& snapshot, const HeadroomSettings& headroom, const Style& style,
                          std::size_t width);
// Everything that is known of the host and each device.
std::string render_status_verbose(const Snapshot& snapshot, const Style& style);
std::string render_status_json(const Snapshot& snapshot, const HeadroomSettings& headroom);

}  // namespace verbena
