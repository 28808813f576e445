#pragma once

#include <map>
#include <string>
#include <vector>

#include "derive/node_state.hpp"
#include "history/activity_events.hpp"
#include "history/arrivals.hpp"
#include "history/merge.hpp"
#include "history/rate_limit.hpp"

namespace verbena::history {

// By device name, each list sorted. A device whose owners are unknown is absent.
using JobsByDevice = std::map<std::string, std::vector<std::string>>;

// Turns the agent's stream of snapshots into periods, and into events for what changes between them.
class Recorder {
 public:
  // How far the wall clock has jumped since the last snapshot, if it has.
  std::optional<Duration> clock_step(const Snapshot& next) const;
  void observe(const NodeState& node, const JobsByDevice& jobs);
  // Adds an event from elsewhere, with the jobs that are on its device.
  void note(Event event);
  // Ends each port's period at the latest snapshot.
  void close_periods();
  Batch take();

 private:
  struct PortTrack {
    std::optional<PortState> state;  // the last that could be read
    std::optional<double> rate_gbps;
    std::optional<MonoTime> sampled;
    RateLimit transmit;
    RateLimit receive;
    PeriodMerger period;
  };
  struct DeviceTrack {
    std::string name;
    bool in_kernel = true;
    Jobs jobs;  // the last that could be read
    bool present = true;
    std::map<unsigned, PortTrack> ports;
  };

  void follow_new_key(const Snapshot& snapshot, const Device& device);
  DeviceTrack& track_device(const Device& device);
  void track_changes(const PortView& view, PortTrack& track);
  // Before track_changes, since it needs the state at the sample before.
  void track_drops(const PortView& view, const PortTrack& track);
  void track_figures(const PortView& view, const Jobs& jobs, PortTrack& track);
  void track_departures(const Snapshot& snapshot);
  void track_jobs();

  std::map<std::string, DeviceTrack> devices_;  // by key
  std::vector<std::string> jobs_;               // on any device
  Arrivals arrivals_;
  ActivityEvents activity_;
  WallTime now_;
  MonoTime monotonic_now_;
  std::optional<MonoTime> period_start_;
  Batch batch_;
};

}  // namespace verbena::history
