#pragma once

#include <string>

#include "derive/node_state.hpp"
#include "model/finding.hpp"
#include "render/table.hpp"

namespace verbena {

struct HeadroomReport;

struct StatusReport {
  const NodeState& node;
  const Verdict& verdict;
  const HeadroomReport& headroom;
  std::vector<Problem> problems;
  bool npus_read_briefly = false;
};

// The verdict, the ports by role, the largest holders, and the headroom. Columns of less weight are dropped
// to fit `width`.
std::string render_status(const StatusReport& report, const Style& style, std::size_t width);
// Everything that is known of the host and each device.
std::string render_status_verbose(const StatusReport& report, const Style& style);
std::string render_status_json(const StatusReport& report);

}  // namespace verbena
