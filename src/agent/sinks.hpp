#pragma once

#include <memory>
#include <vector>

#include "agent/sink.hpp"
#include "base/worker.hpp"

namespace verbena {

// The sinks that one configuration gives.
class Sinks {
 public:
  // Those that `context` asks for. Sinks whose settings are as in `old_config` are shared with this object.
  Result<Sinks> remade(const SinkContext& context, const Config& old_config) const;
  // Stops, all at once, those that `successor` does not share.
  void stop_unless_in(const Sinks& successor, MonoTime deadline) const;

  std::vector<Need> needs() const;
  void update(const Round& round) const;
  void add_metrics(MetricWriter& metrics) const;
  std::optional<HttpReply> serve(const HttpRequest& request) const;

 private:
  std::vector<std::shared_ptr<Sink>>
      slots_;  // one for each kind, null where it is off; none before the start
};

}  // namespace verbena
