#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/access.hpp"
#include "agent/sinks.hpp"
#include "http/sealed.hpp"
#include "render/metrics/node_metrics.hpp"

namespace verbena {

// What a reload can change about the answers.
struct ServedSettings {
  HttpAccess access;
  MetricOptions metrics;
  Sinks sinks;
  Duration stale_after{};  // with no round for this long, the agent itself is stuck
};

// All that requests are answered from, so that none touches a device or waits for the sampler.
struct Published {
  std::shared_ptr<const ServedSettings> serving;
  Round round;
  std::vector<SeenDevice> seen;
  std::vector<PortTotals> totals;
  std::string agent_metrics;
};

HttpOutcome route_request(const std::shared_ptr<const Published>& published, HttpRequest request,
                          const HttpCaller& caller, SealedGate& gate, MonoTime now);

}  // namespace verbena
