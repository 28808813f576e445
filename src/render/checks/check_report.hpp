#pragma once

#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/snapshot.hpp"
#include "render/table.hpp"

namespace verbena {

// A header, then `Result | Status | Test` with failures last. `quiet` leaves out what passed or was skipped.
std::string render_check_table(const Snapshot& snapshot, const std::vector<Finding>& findings,
                               const Style& style, bool quiet = false);
std::string render_check_json(const Snapshot& snapshot, const std::vector<Finding>& findings);
std::string render_check_junit(const Snapshot& snapshot, const std::vector<Finding>& findings);
// One line of ASCII, of at most `most_bytes` with its newline: the first thing that is wrong, and how many
// more.
std::string render_check_line(const std::vector<Finding>& findings, std::size_t most_bytes);

// The catalogue, for a terminal, as JSON, and as docs/checks.md.
std::string render_check_list(const Style& style);
std::string render_check_list_json();
std::string render_check_reference();

}  // namespace verbena
