#pragma once

#include <map>
#include <string>

#include "alarms/docket.hpp"
#include "alarms/sliding_sum.hpp"
#include "derive/counters.hpp"

namespace verbena {

// One port of one snapshot, before the rules.
struct PortCase {
  const AlarmSettings& settings;
  Docket& docket;
  const Device& device;
  const Port& port;
  const PortCounters& counters;
  MonoTime now;
  bool fresh;  // its counter sample has not been judged before

  AlarmPlace place() const { return {device.key, device.name, port.number}; }
};

// link_down and rate_degraded.
void judge_link(const PortCase& at, SeenDevice& seen);
// link_down, for the expected ports of devices that are present without them.
void judge_absent_ports(const Snapshot& snapshot, const AlarmSettings& settings, Docket& docket);
void judge_pause(const PortCase& at);

class FlapRule {
 public:
  void judge(const PortCase& at);

 private:
  void count(const PortCase& at);

  // A counter catches flaps between samples, and the state those on a port with no counter. They may show one
  // flap in different samples, so they are kept apart.
  SlidingSum counted_;
  SlidingSum observed_;
  std::optional<std::uint64_t> last_total_;
  bool was_up_ = false;
  std::optional<MonoTime> watched_since_;
};

class ErrorRule {
 public:
  void judge(const PortCase& at);

 private:
  void recall(const PortCase& at);
  void count(const PortCase& at);

  std::map<std::string, SlidingSum> risen_;  // by CommonTrend::label
  std::optional<MonoTime> watched_since_;    // with no gap in what has risen
};

}  // namespace verbena
