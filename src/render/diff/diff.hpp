#pragma once

#include <string>

#include "diff/snapshot_diff.hpp"
#include "render/table.hpp"

namespace verbena {

// `verbose` adds the raw counters that rose.
std::string render_diff(const SnapshotDiff& diff, const Style& style, bool verbose);
std::string render_diff_json(const SnapshotDiff& diff);

}  // namespace verbena
