#pragma once

#include <memory>
#include <vector>

#include "agent/notify/delivery_worker.hpp"
#include "config/config.hpp"

namespace verbena {

class MetricWriter;

// Takes alarm events to the log, the state folder and the receivers. For use from one thread.
class Notifier {
 public:
  Notifier(const AgentConfig& agent, Log log);

  // What the last run left.
  AlarmMemory memory() const { return queue_->memory(); }
  void configure(const NotifyConfig& config);
  void announce(const AlarmMemory& memory, const std::vector<AlarmEvent>& events, const Host& host);
  void add_metrics(MetricWriter& metrics) const;
  void stop(MonoTime deadline);

 private:
  Log log_;
  std::string given_node_;
  std::string hostname_ = "unknown";
  std::shared_ptr<DeliveryQueue> queue_;
  std::vector<std::shared_ptr<DeliveryWorker>> workers_;
};

// Fails if a file that the settings name cannot be used, or a secret would be sent in the clear.
Result<> check_notify_files(const NotifyConfig& config);

}  // namespace verbena
