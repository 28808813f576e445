#include "agent/headroom/node_publisher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <random>

#include "base/condition.hpp"

namespace verbena {
namespace {

constexpr Duration kFirstNodeRetry = std::chrono::milliseconds(500);
constexpr Duration kLongestNodeRetry = std::chrono::seconds(30);

struct NodeOffer {
  NodeResources resources;
  MonoTime read_at;
};

}  // namespace

class NodePublisher::Loop {
 public:
  Loop(NodeClient client, OfferLifetime lifetime, Log log)
      : client_(std::move(client)), lifetime_(lifetime), log_(std::move(log)) {}

  void offer(NodeResources resources, MonoTime read_at) {
    const std::scoped_lock lock(mutex_);
    offered_ = {std::move(resources), read_at};
    changed_.notify_one();
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }

  KubernetesStatus status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

  void run() {
    while (const auto next = wait_for_work()) send(*next);
    // With no offer ever, as when a reload was refused, the resources on the Node are another sink's.
    if (contacted_ && !(sent_ && sent_->resources.empty())) send({});
  }

 private:
  // The offer to send next, or none when it is time to stop.
  std::optional<NodeOffer> wait_for_work() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || offered_; });
    while (!stopping_) {
      const MonoTime now = mono_now();
      const MonoTime stale_at = offered_->read_at + lifetime_.stale_after;
      if (now >= stale_at) offered_->resources.clear();
      const bool due = is_due(*offered_);
      if (due && now >= retry_at_) return offered_;
      if (!due && offered_->resources.empty()) {
        changed_.wait(lock);
      } else {
        changed_.wait_until(lock, due ? retry_at_ : stale_at);
      }
    }
    return std::nullopt;
  }

  // Small changes wait for the write that renews the expiry. That also restores the figures after kubelet has
  // cleared them, as it does when it registers anew.
  bool is_due(const NodeOffer& offer) const {
    if (!sent_ || is_worth_a_write(sent_->resources, offer.resources)) return true;
    return !offer.resources.empty() && offer.read_at - sent_->read_at >= lifetime_.expires_after / 2;
  }

  void send(const NodeOffer& offer) {
    contacted_ = true;
    const auto left = std::max(offer.read_at + lifetime_.expires_after, mono_now()) - mono_now();
    const Result<> result = client_.publish(offer.resources, wall_now() + left);
    sent_ = result ? std::optional(offer) : std::nullopt;
    back_off(result.has_value());
    report(result ? "publishing to " + client_.description()
                  : fmt::format("cannot update {}: {}", client_.description(), result.error().text()));
    const std::scoped_lock lock(mutex_);
    status_ = {.in_step = result.has_value(), .failures = status_.failures + (result ? 0 : 1)};
  }

  // The jitter keeps a cluster's agents from all returning at once to a server that was down.
  void back_off(bool succeeded) {
    retry_delay_ = succeeded ? Duration() : std::clamp(2 * retry_delay_, kFirstNodeRetry, kLongestNodeRetry);
    retry_at_ = mono_now() +
                from_seconds(to_seconds(retry_delay_) * std::uniform_real_distribution(0.75, 1.0)(random_));
  }

  // libcurl's messages hold the milliseconds that an attempt took, which make no new message.
  void report(const std::string& line) {
    std::string gist = line;
    std::erase_if(gist, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (std::exchange(last_gist_, gist) != gist) log_("headroom: " + line);
  }

  mutable std::mutex mutex_;
  Condition changed_;
  std::optional<NodeOffer> offered_;
  bool stopping_ = false;
  KubernetesStatus status_;

  // The thread's own.
  NodeClient client_;
  const OfferLifetime lifetime_;
  const Log log_;
  std::optional<NodeOffer> sent_;  // absent while the Node's state is not known
  bool contacted_ = false;
  Duration retry_delay_{};
  MonoTime retry_at_;
  std::minstd_rand random_{std::random_device()()};
  std::string last_gist_;
};

NodePublisher::NodePublisher(NodeClient client, OfferLifetime lifetime, Log log)
    : loop_(std::make_shared<Loop>(std::move(client), lifetime, std::move(log))),
      worker_([loop = loop_] { loop->run(); }) {}

NodePublisher::~NodePublisher() { loop_->stop(); }

void NodePublisher::offer(NodeResources resources, MonoTime read_at) {
  loop_->offer(std::move(resources), read_at);
}

KubernetesStatus NodePublisher::status() const { return loop_->status(); }

void NodePublisher::stop(MonoTime deadline) {
  loop_->stop();
  worker_.wait(deadline);
}

}  // namespace verbena
