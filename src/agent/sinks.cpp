#include "agent/sinks.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "config/config.hpp"

namespace verbena {
namespace {

struct SinkKind {
  Result<std::unique_ptr<Sink>> (*make)(const SinkContext&);
  bool (*is_unchanged)(const Config&, const Config&);
};

template <auto Table>
bool same_table(const Config& a, const Config& b) {
  return a.*Table == b.*Table && a.source == b.source;
}

constexpr std::array kSinkKinds{
    SinkKind{make_history_sink, same_table<&Config::history>},
    SinkKind{make_barad_sink, same_table<&Config::barad>},
    SinkKind{make_headroom_sink, same_table<&Config::headroom>},
    SinkKind{make_crash_aid_sink, same_table<&Config::crash_aid>},
};

}  // namespace

Result<Sinks> Sinks::remade(const SinkContext& context, const Config& old_config) const {
  Sinks next;
  for (const SinkKind& kind : kSinkKinds) {
    if (!slots_.empty() && kind.is_unchanged(context.config, old_config)) {
      next.slots_.push_back(slots_[next.slots_.size()]);
      continue;
    }
    auto made = kind.make(context);
    if (!made) {
      next.stop_unless_in(*this, mono_now() + std::chrono::seconds(1));
      return fail(made.error());
    }
    next.slots_.push_back(std::move(*made));
  }
  return next;
}

void Sinks::stop_unless_in(const Sinks& successor, MonoTime deadline) const {
  std::vector<Worker> stopping;
  for (const auto& sink : slots_) {
    if (!sink || std::ranges::find(successor.slots_, sink) != successor.slots_.end()) continue;
    stopping.emplace_back([sink, deadline] { sink->stop(deadline); });
  }
  for (const Worker& worker : stopping) worker.wait(deadline);
}

std::vector<Need> Sinks::needs() const {
  std::vector<Need> all;
  for (const auto& sink : slots_) {
    if (sink) std::ranges::copy(sink->needs(), std::back_inserter(all));
  }
  return all;
}

void Sinks::update(const Round& round) const {
  for (const auto& sink : slots_) {
    if (sink) sink->update(round);
  }
}

void Sinks::add_metrics(MetricWriter& metrics) const {
  for (const auto& sink : slots_) {
    if (sink) sink->add_metrics(metrics);
  }
}

std::optional<HttpReply> Sinks::serve(const HttpRequest& request) const {
  for (const auto& sink : slots_) {
    if (auto reply = sink ? sink->serve(request) : std::nullopt) return reply;
  }
  return std::nullopt;
}

}  // namespace verbena
