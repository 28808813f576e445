#pragma once

#include <string>

#include "derive/node_state.hpp"
#include "model/finding.hpp"
#include "render/table.hpp"

namespace verbena {

// The verdict, then what is amiss with its remedies. `quiet` leaves out the count of the rest.
std::string render_check_summary(const NodeState& node, const Verdict& verdict, const Style& style,
                                 bool quiet = false);
// The verdict, the host, each port's role, and every finding as `Result | Status | Test`.
std::string render_check_table(const NodeState& node, const Verdict& verdict, const Style& style);
std::string render_check_json(const Snapshot& snapshot, const Verdict& verdict);
std::string render_check_junit(const Snapshot& snapshot, const std::vector<Finding>& findings);
// One line of ASCII, of at most `most_bytes` with its newline: the first thing that is wrong, and how many
// more.
std::string render_check_line(const Verdict& verdict, std::size_t most_bytes);

void write_finding(JsonWriter& json, const Finding& finding);

// The list of faults, for a terminal, as JSON, and as docs/checks.md.
std::string render_check_list(const Style& style);
std::string render_check_list_json();
std::string render_check_reference();

}  // namespace verbena
