#pragma once

#include <functional>

#include "faults/fault.hpp"

// What the faults that go by counters share.
namespace verbena::faults {

inline constexpr const char* kFewErrors = "no more errors than a sound link has";

// Gathers the counters of a port that rose within a window.
class RisenCounters {
 public:
  RisenCounters(const NodeState& node, const PortView& view, Duration window)
      : past_(view.past), now_(node.snapshot.monotonic), window_(window) {}

  double count(std::string_view name) const;
  // Gives its count.
  double add(std::string_view name);
  double total() const { return total_; }
  // "symbol_errors +3 in 1s", or "none in 1s".
  std::string text() const;
  // `outcome`, with these as what was observed.
  Outcome describe(Outcome outcome) const;

 private:
  const PortPast& past_;
  MonoTime now_;
  Duration window_;
  std::vector<std::pair<double, std::string>> risen_;  // the largest first
  double total_ = 0;
};

// Whether errors would have shown. A pass observes only what the port leaves out.
Outcome judge_visibility(const CounterSample& sample, bool has_earlier, const PortCounters& counters,
                         const std::function<bool(std::string_view)>& is_counted);

}  // namespace verbena::faults
