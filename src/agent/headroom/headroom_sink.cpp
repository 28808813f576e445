#include <algorithm>

#include "agent/headroom/node_publisher.hpp"
#include "agent/sink.hpp"
#include "config/config.hpp"
#include "model/placement.hpp"

namespace verbena {
namespace {

// The longest that a figure is offered without a new reading, where readings are frequent.
constexpr Duration kStaleHeadroom = std::chrono::seconds(90);

class HeadroomSink : public Sink {
 public:
  HeadroomSink(const HeadroomConfig& config, Duration interval, OfferLifetime lifetime, Log log)
      : settings_(config.settings),
        smoothing_(config.smoothing_period),
        interval_(interval),
        lifetime_(lifetime),
        log_(std::move(log)) {}

  void publish_to(NodeClient client) { publisher_.emplace(std::move(client), lifetime_, log_); }

  std::vector<Need> needs() const override { return {{Parts::placement, interval_}}; }

  void update(const Round& round) override {
    const Snapshot& snapshot = *round.snapshot;
    if (!snapshot.placement) return;
    if (snapshot.monotonic - snapshot.placement->time >= lifetime_.stale_after) {
      publication_ = {};
    } else if (std::exchange(seen_, snapshot.placement) != snapshot.placement) {
      refresh(*round.node);
    }
  }

  void add_metrics(MetricWriter& metrics) const override {
    const auto status = publisher_ ? std::optional(publisher_->status()) : std::nullopt;
    add_headroom_metrics(metrics, &publication_, status ? &*status : nullptr);
  }

  void stop(MonoTime deadline) override {
    if (publisher_) publisher_->stop(deadline);
  }

 private:
  void refresh(const NodeState& node) {
    const Snapshot& snapshot = node.snapshot;
    const HeadroomReport report = headroom_report(node, settings_);
    publication_ = smoothing_.update(report, snapshot.placement->time);
    if (publisher_) publisher_->offer(node_resources(publication_), snapshot.placement->time);
    if (snapshot.placement->earlier_time || report.cpu.failed()) log_obstacle(report);
  }

  // A source with no NUMA nodes at all is worth a line only to someone who asked for publishing.
  void log_obstacle(const HeadroomReport& report) {
    std::string obstacle;
    if (!report.cpu && (report.cpu.failed() || publisher_)) obstacle = report.cpu.error().text();
    if (report.cpu && !publication_.cpus && publisher_) obstacle = "/proc/stat does not show every CPU's use";
    if (report.hidden_cgroups && report.source == UsageSource::measured)
      obstacle = "workloads cannot be seen: " + report.hidden_cgroups->text();
    if (std::exchange(obstacle_, obstacle) == obstacle) return;
    log_(obstacle.empty() ? "headroom: CPUs are published again"
                          : "headroom: CPUs are not published: " + obstacle);
  }

  const HeadroomSettings settings_;
  HeadroomSmoothing smoothing_;
  const Duration interval_;
  const OfferLifetime lifetime_;
  const Log log_;
  std::shared_ptr<const Placement> seen_;
  Publication publication_;
  std::string obstacle_;
  std::optional<NodePublisher> publisher_;
};

}  // namespace

Result<std::unique_ptr<Sink>> make_headroom_sink(const SinkContext& context) {
  const HeadroomConfig& config = context.config.headroom;
  if (!config.enabled) return nullptr;
  const Duration round = context.config.agent.interval.value_or(AgentConfig::kDefaultInterval);
  const Duration interval = config.interval.value_or(std::max<Duration>(round, std::chrono::seconds(1)));
  // A figure must be able to outlive one missed reading.
  const Duration least = 3 * std::max(interval, round);
  const Duration expires_after = config.kubernetes.expires_after;
  const OfferLifetime lifetime{.stale_after = std::max(std::min(expires_after, kStaleHeadroom), least),
                               .expires_after = std::max(expires_after, least)};
  auto sink = std::make_unique<HeadroomSink>(config, interval, lifetime, context.log);
  if (config.kubernetes.enabled) {
    VERBENA_TRY(prepare_http_client());
    auto client = NodeClient::make(config.kubernetes);
    if (!client) return fail(client.error().within("[headroom.kubernetes]"));
    sink->publish_to(std::move(*client));
  }
  return sink;
}

}  // namespace verbena
