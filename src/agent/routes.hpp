#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/sinks.hpp"
#include "http/server.hpp"
#include "render/metrics/node_metrics.hpp"

namespace verbena {

struct HttpAccess {
  std::string token;  // empty for none
  bool metrics_need_token = false;
};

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
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<PortTotals> totals;
  std::vector<Alarm> firing;
  std::string agent_metrics;
};

// `on_loopback` is about the listener, not the client: behind a proxy every client looks local.
HttpOutcome route_request(const std::shared_ptr<const Published>& published, HttpRequest request,
                          std::string_view authorization, bool on_loopback, MonoTime now);

}  // namespace verbena
