#pragma once

#include <functional>

#include "base/worker.hpp"
#include "collect/options.hpp"
#include "config/config.hpp"
#include "os/fd.hpp"
#include "render/metrics/node_metrics.hpp"

namespace verbena {

// The configuration file with the command line applied.
struct AgentSetup {
  Config config;
  CollectOptions collect;
};
// Reads both afresh.
using LoadSetup = std::function<Result<AgentSetup>()>;

MetricOptions metric_options(const MetricsConfig& config);
// `expect` is the path of an inventory, or empty.
Result<DeriveOptions> derive_options(const std::string& expect, const CollectOptions& collect);
// Makes the folder, and keeps other agents out of it for as long as the descriptor is open. No other user
// can keep this one out.
Result<Fd> claim_state_dir(const std::string& path);

}  // namespace verbena
