#include "alarms/engine.hpp"

#include <map>

#include "alarms/port_rules.hpp"
#include "alarms/resource_rules.hpp"
#include "alarms/roster.hpp"
#include "alarms/source_rule.hpp"
#include "derive/running_totals.hpp"

namespace verbena {
namespace {

bool is_booting(const Snapshot& snapshot, Duration grace) {
  if (snapshot.host.uptime) return *snapshot.host.uptime < grace;
  // The monotonic clock starts at boot, but says nothing about a tree of files.
  return snapshot.origin == Origin::live && snapshot.monotonic.time_since_epoch() < grace;
}

}  // namespace

class AlarmEngine::State {
 public:
  State(AlarmSettings first_settings, AlarmMemory remembered)
      : settings(std::move(first_settings)), memory(std::move(remembered)) {}

  std::vector<AlarmEvent> update(const Snapshot& snapshot, const std::vector<PortCounters>& counters) {
    docket_.open(snapshot, is_booting(snapshot, settings.boot_grace));
    docket_.withdraw_where([this](const Alarm& alarm) {
      return !settings.of(alarm.rule).enabled || (!alarm.device.empty() && !filter.allows(alarm.device));
    });
    roster_.enrol(snapshot, filter);
    std::size_t index = 0;
    for (const Device& device : snapshot.devices) {
      for (const Port& port : device.ports) {
        judge_port(device, port, counters.at(index++), snapshot.monotonic);
      }
    }
    judge_absent_ports(snapshot, settings, docket_);
    sources_.judge(snapshot, settings, docket_);
    if (snapshot.resources) {
      const Accounts accounts = account(snapshot);
      judge_limits(snapshot, accounts, settings, docket_);
      leaks_.judge(snapshot, accounts, settings, docket_);
    }
    roster_.judge_gone(snapshot, settings, filter, docket_);
    forget_old_ports(snapshot.monotonic);
    return docket_.close();
  }

  AlarmSettings settings;
  AlarmMemory memory;
  DeviceFilter filter;

 private:
  struct PortWatch {
    std::optional<MonoTime> sampled;
    MonoTime judged;
    FlapRule flaps;
    ErrorRule errors;
  };

  void judge_port(const Device& device, const Port& port, const PortCounters& counters, MonoTime now) {
    PortWatch& watch = ports_[{device.key, port.number}];
    const PortCase at{settings, docket_, device, port, counters, now, watch.sampled != port.counters.time};
    watch.sampled = port.counters.time;
    watch.judged = now;
    if (SeenDevice* seen = roster_.find(device)) judge_link(at, *seen);
    watch.flaps.judge(at);
    watch.errors.judge(at);
    judge_pause(at);
  }

  // A port that comes back is watched afresh, since its absence is a gap.
  void forget_old_ports(MonoTime now) {
    std::erase_if(ports_, [&](const auto& entry) { return entry.second.judged != now; });
  }

  Docket docket_{settings, memory.firing};
  Roster roster_{memory};
  SourceRule sources_;
  LeakRule leaks_;
  std::map<std::pair<std::string, unsigned>, PortWatch> ports_;
};

AlarmEngine::AlarmEngine(AlarmSettings settings, AlarmMemory memory)
    : state_(std::make_unique<State>(std::move(settings), std::move(memory))) {}
AlarmEngine::~AlarmEngine() = default;
AlarmEngine::AlarmEngine(AlarmEngine&& other) noexcept = default;
AlarmEngine& AlarmEngine::operator=(AlarmEngine&& other) noexcept = default;

std::vector<AlarmEvent> AlarmEngine::update(const Snapshot& snapshot) {
  return update(snapshot, counters_of(snapshot));
}

std::vector<AlarmEvent> AlarmEngine::update(const Snapshot& snapshot,
                                            const std::vector<PortCounters>& counters) {
  return state_->update(snapshot, counters);
}

std::vector<Alarm> AlarmEngine::firing() const {
  std::vector<Alarm> alarms;
  for (const FiringAlarm& each : state_->memory.firing) alarms.push_back(each.alarm);
  return alarms;
}

const AlarmMemory& AlarmEngine::memory() const { return state_->memory; }
void AlarmEngine::configure(AlarmSettings settings) { state_->settings = std::move(settings); }
void AlarmEngine::watch_only(DeviceFilter filter) { state_->filter = std::move(filter); }

}  // namespace verbena
