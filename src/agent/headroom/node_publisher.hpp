#pragma once

#include <memory>

#include "agent/headroom/node_client.hpp"
#include "base/worker.hpp"
#include "render/headroom/metrics.hpp"

namespace verbena {

// Both count from an offer's reading.
struct OfferLifetime {
  Duration stale_after;    // it is withdrawn if no newer one has come
  Duration expires_after;  // what the Node is told, for when the agent cannot withdraw it
};

// Keeps a Node's resources in step with the latest offer, on a thread of its own. That thread has its own
// clock, so it withdraws an offer that goes stale even if the agent's sampling hangs.
class NodePublisher {
 public:
  NodePublisher(NodeClient client, OfferLifetime lifetime, Log log);
  ~NodePublisher();
  NodePublisher(const NodePublisher&) = delete;
  NodePublisher& operator=(const NodePublisher&) = delete;

  // Nothing is sent before the first call. It does not block.
  void offer(NodeResources resources, MonoTime read_at);
  KubernetesStatus status() const;
  // Withdraws everything.
  void stop(MonoTime deadline);

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;
  Worker worker_;
};

}  // namespace verbena
