#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alarms/watcher.hpp"
#include "collect/options.hpp"
#include "http/messages.hpp"

namespace verbena {

struct Config;       // config/config.hpp
class MetricWriter;  // render/metrics/writer.hpp

// Parts to read, at least this often.
struct Need {
  Parts parts = Parts::none;
  Duration period{};
};

// Something that the agent feeds. Calls come from the sampling thread and must not block, so disk and network
// work belongs on a thread of the sink's own. Only serve() differs.
class Sink {
 public:
  virtual ~Sink() = default;

  // Beyond the devices, resources and owners, which the agent reads anyway.
  virtual std::vector<Need> needs() const { return {}; }
  virtual void update(const Round& round) = 0;
  // Called after each update.
  virtual void add_metrics(MetricWriter& /*metrics*/) const {}
  // Answers a GET under /api/ that is this sink's. The caller is authorised already. Called from an HTTP
  // thread, where it may block without delaying scrapes, at the same time as any other call and even after
  // stop().
  virtual std::optional<HttpReply> serve(const HttpRequest& /*request*/) { return std::nullopt; }
  // Finishes up, and returns by `deadline` whatever happens. All sinks stop at once, each on a thread of its
  // own. The destructor must not wait for a thread that is stuck.
  virtual void stop(MonoTime /*deadline*/) {}
};

struct SinkContext {
  const Config& config;  // with the command line applied; valid only during the call
  const CollectOptions& collect;
  // Writes one line of the agent's log, made printable. May be kept, and called from any thread.
  std::function<void(std::string_view)> log;
};

// Each gives null when its sink is off. An error refuses the start, or the reload. At a reload a sink is made
// anew only if its own table, [source] or the state folder changed; the old one is stopped after the new one
// is made and before that gets its first round. The state folder exists if it is named.
Result<std::unique_ptr<Sink>> make_history_sink(const SinkContext& context);
Result<std::unique_ptr<Sink>> make_barad_sink(const SinkContext& context);
Result<std::unique_ptr<Sink>> make_headroom_sink(const SinkContext& context);
Result<std::unique_ptr<Sink>> make_crash_aid_sink(const SinkContext& context);

}  // namespace verbena
