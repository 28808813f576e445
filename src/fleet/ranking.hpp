#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.hpp"
#include "model/history.hpp"

namespace verbena::fleet {

// Throughput is what was sent and received together.
enum class Signal : std::uint8_t { throughput, pause_share, transmit_wait, retransmits };
inline constexpr std::array kSignals{Signal::throughput, Signal::pause_share, Signal::transmit_wait,
                                     Signal::retransmits};
std::string_view to_string(Signal signal);
// The figure whose unit it has.
history::Figure figure_of(Signal signal);

// How one rail's signal compares with the other rails'.
struct SignalRank {
  std::optional<double> value;
  std::optional<double> others;     // their median
  std::optional<std::size_t> rank;  // 1 is the worst
  bool stands_out = false;
};

// One port of one node, over the time in which the job held it.
struct JobRail {
  std::string node;
  history::Period period;
  std::array<SignalRank, kSignals.size()> standings;
  bool idle = false;    // on every node, so that its throughput says nothing
  double score = 0;     // how many times each signal is twice as bad as the others', added up
  bool blamed = false;  // for what the job met
  bool victim = false;  // it waited for a peer, which explains its retransmits and its throughput

  std::string rail() const { return port_name(period.device, period.port); }
  const SignalRank& standing(Signal signal) const { return standings.at(static_cast<std::size_t>(signal)); }
  bool is_suspect() const;
};

// Worst first. Throughput stands out below `threshold` times the others'.
std::vector<JobRail> rank_rails(std::vector<JobRail> rails, double threshold);

}  // namespace verbena::fleet
