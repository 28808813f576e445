#pragma once

#include <string>

#include "render/metrics/writer.hpp"

namespace verbena {

// docs/metrics.md, from the families that `node` and `agent` were asked for and from the counter table.
std::string metrics_reference(const MetricWriter& node, const MetricWriter& agent);

}  // namespace verbena
