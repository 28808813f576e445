#include "trials/trial_runner.hpp"

#include <algorithm>
#include <functional>

#include "base/units.hpp"
#include "collect/collector.hpp"
#include "collect/source.hpp"
#include "trials/ping.hpp"
#include "trials/verbs_trials.hpp"

namespace verbena {
namespace {

// Steps that may hang. Their work is copied to a lane; their results are stored by finish(), on this thread.
class Steps {
 public:
  // `work` gives a Result, and must own all that it uses. `out` must stay where it is until finish().
  template <class Work, class Out>
  void add(const std::string& lane, Duration limit, Work work, Out& out) {
    using Value = std::invoke_result_t<Work>;
    const auto latest = std::make_shared<Latest<Value>>();
    const auto job = [work, latest]() -> Result<> {
      latest->set(std::make_shared<const Value>(work()));
      return {};
    };
    lanes_.submit({lane, "trial", std::to_string(++count_), limit, job, true});
    stores_.emplace_back([latest, limit, &out] {
      const auto value = latest->get();
      out = value ? *value : Value(fail(Cause::timed_out, "no answer within " + format_duration(limit)));
    });
  }

  void finish() {
    lanes_.wait();
    for (const auto& store : std::exchange(stores_, {})) store();
  }

 private:
  Lanes lanes_;
  std::vector<std::function<void()>> stores_;
  unsigned count_ = 0;
};

Rail rail_of(const PortView& view) {
  Rail rail{.device = view.device.name,
            .port = view.port.number,
            .is_iwarp = view.kind.is(FabricKind::iw),
            .has_queue_pairs = !view.port.link_layer.is(LinkLayer::unspecified)};
  if (view.gid != nullptr) rail.gid_index = view.gid->index;
  for (const Netdev* netdev : netdevs_of(view.port)) {
    if (!netdev->addresses || netdev->up.is(false)) continue;
    for (const IpAddress& ip : *netdev->addresses) {
      if (!ip.is_link_local()) rail.addresses.push_back({netdev->name, ip});
    }
  }
  return rail;
}

class TrialRunner {
 public:
  TrialRunner(const TrialPlan& plan, const TrialRequest& request, const CollectOptions& options)
      : plan_(plan), request_(request), options_(options), timeout_(options.timeout) {
    trials.traffic_allowed = request.traffic_allowed;
    trials.least_soak_gbps = request.least_soak_gbps;
  }

  void open_devices() {
    for (const std::string& device : plan_.devices) {
      steps_.add(
          device, timeout_, [device] { return probe::try_verbs_objects(device); }, trials.opens[device]);
    }
    steps_.finish();
  }

  void loop_back() {
    for (const Rail& rail : plan_.rails) {
      Reading<Moved>& out = trials.loopbacks[rail.name()];
      const auto opened = trials.opens.find(rail.device);
      if (opened != trials.opens.end() && !opened->second) {
        out = Error{Cause::not_read, "verbs.open did not pass"};
        continue;
      }
      steps_.add(
          rail.device, step_limit(),
          [rail, timeout = timeout_] { return probe::try_loopback(rail, {}, timeout); }, out);
    }
    steps_.finish();
  }

  void ping_own_addresses() {
    for (const Rail& rail : plan_.rails) {
      if (rail.addresses.empty()) continue;
      steps_.add(
          "ping " + rail.name(), step_limit(),
          [rail, timeout = timeout_] { return probe::ping_self(rail, timeout); },
          trials.self_pings[rail.name()]);
    }
    steps_.finish();
  }

  void try_peer(const probe::Peer& peer, bool move_data) {
    Result<probe::PeerSurvey> survey;
    const auto find_paths = [peer, rails = plan_.rails,
                             timeout = request_.peer_timeout]() -> Result<probe::PeerSurvey> {
      return probe::survey_peer(peer, rails, timeout);
    };
    steps_.add("peer " + peer.text, step_limit(), find_paths, survey);
    steps_.finish();
    if (!survey)
      survey = probe::PeerSurvey{
          PeerTrial{.peer = peer.text, .is_server = peer.is_server, .reach = survey.error()}};
    if (survey->server) trials.peers.push_back(*survey->server);
    for (probe::PeerPath& path : survey->paths) {
      if (!peer.is_server) {
        steps_.add(
            "ping " + path.trial.rail, step_limit(),
            [path, timeout = request_.peer_timeout] { return probe::ping_peer(path, timeout); },
            path.trial.reach);
        continue;
      }
      soak_paths_.try_emplace(path.trial.rail, peer, path);
      if (move_data) add_transfer(path.rail.device, peer, path, {}, path.trial.moved);
    }
    steps_.finish();
    for (const probe::PeerPath& path : survey->paths) trials.peers.push_back(path.trial);
  }

  void soak() {
    trials.soaked = true;
    sample_counters(&SoakTrial::before);
    for (const Rail& rail : plan_.rails) {
      SoakTrial& trial = trials.soaks[rail.name()];
      const std::string lane = "soak " + rail.name();
      if (const auto found = soak_paths_.find(rail.name()); found != soak_paths_.end()) {
        trial.peer = found->second.first.text;
        add_transfer(lane, found->second.first, found->second.second, request_.soak, trial.moved);
      } else {
        const auto load = [rail, duration = request_.soak, timeout = timeout_] {
          return probe::try_loopback(rail, duration, timeout);
        };
        steps_.add(lane, request_.soak + step_limit(), load, trial.moved);
      }
    }
    steps_.finish();
    sample_counters(&SoakTrial::after);
  }

  Trials trials;

 private:
  // A step has several waits of its own, and should end by one of those, with a better message than ours.
  Duration step_limit() const {
    return 3 * std::max(timeout_, request_.peer_timeout) + std::chrono::seconds(2);
  }

  void add_transfer(const std::string& lane, const probe::Peer& peer, const probe::PeerPath& path,
                    Duration duration, Reading<Moved>& out) {
    const auto transfer = [peer, path, duration, timeout = request_.peer_timeout] {
      return probe::transfer_to_peer(peer, path, duration, timeout);
    };
    steps_.add(lane, duration + step_limit(), transfer, out);
  }

  void sample_counters(Reading<CounterSample> SoakTrial::* sample) {
    const Snapshot now = collect_once(options_, Parts::counters, {});
    for (const Rail& rail : plan_.rails) {
      const Device* device = now.find_device(rail.device);
      const Port* port = device != nullptr ? device->find_port(rail.port) : nullptr;
      Reading<CounterSample>& out = trials.soaks[rail.name()].*sample;
      out = port == nullptr   ? Error{Cause::gone, "the port has gone"}
            : device->failure ? Reading<CounterSample>(*device->failure)
                              : port->counters;
    }
  }

  const TrialPlan& plan_;
  const TrialRequest& request_;
  const CollectOptions& options_;
  Duration timeout_;
  Steps steps_;
  std::map<std::string, std::pair<probe::Peer, probe::PeerPath>> soak_paths_;  // by rail, to the first server
};

}  // namespace

TrialPlan plan_trials(const NodeState& node) {
  TrialPlan plan;
  for (const PortView* view : node.in_use) {
    if (view->owner.withheld || view->elsewhere) continue;
    plan.rails.push_back(rail_of(*view));
    if (std::ranges::count(plan.devices, view->device.name) == 0) plan.devices.push_back(view->device.name);
  }
  return plan;
}

Trials run_trials(const NodeState& node, const JudgeOptions& settings, const TrialRequest& request,
                  const CollectOptions& options) {
  const TrialPlan plan = plan_trials(node);
  TrialRunner runner(plan, request, options);
  if (settings.selects("verbs.open")) runner.open_devices();
  if (!request.traffic_allowed) return runner.trials;
  if (settings.selects("verbs.loopback")) runner.loop_back();
  if (settings.selects("net.self")) runner.ping_own_addresses();
  const bool soak = request.soak > Duration::zero() &&
                    (settings.selects("soak.bandwidth") || settings.selects("soak.errors"));
  const bool move_data = settings.selects("peer.rdma");
  for (const probe::Peer& peer : request.peers) {
    const bool server_needed = peer.is_server && (move_data || soak || settings.selects("port.mtu"));
    if (server_needed || settings.selects("peer.reach")) runner.try_peer(peer, move_data);
  }
  if (soak) runner.soak();
  return runner.trials;
}

}  // namespace verbena
