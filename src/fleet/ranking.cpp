#include "fleet/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/enum_names.hpp"
#include "base/text.hpp"
#include "history/figures.hpp"

namespace verbena::fleet {
namespace {

using history::Figure;

// Congestion stands out at this many times the others'.
constexpr double kCongestionFactor = 3;
// A rail is idle if on no node it carries this share of the busiest rail's load.
constexpr double kIdleShare = 0.02;
// Added to both sides of a ratio, so that next to nothing is not many times worse than nothing.
constexpr std::array<double, kSignals.size()> kNoise{100'000, 0.005, 5'000, 0.5};

std::optional<double> signal_value(const history::Period& period, Signal signal) {
  const auto value = history::mean_of(period, figure_of(signal));
  if (signal != Signal::throughput) return value;
  const auto received = history::mean_of(period, Figure::receive);
  return value && received ? std::optional(*value + *received) : std::nullopt;
}

// A job opens devices that it never uses, such as the storage network's.
void mark_idle_rails(std::vector<JobRail>& rails) {
  std::map<std::string, double> busiest;
  double overall = 0;
  for (const JobRail& rail : rails) {
    const double load = signal_value(rail.period, Signal::throughput).value_or(0);
    double& most = busiest[rail.rail()];
    most = std::max(most, load);
    overall = std::max(overall, load);
  }
  for (JobRail& rail : rails) rail.idle = busiest[rail.rail()] < kIdleShare * overall;
}

// Of an even number it takes the better of the middle two, so that of three rails two bad ones stand out.
double median_of_others(const std::vector<double>& worst_first, std::size_t own_place) {
  const std::size_t middle = (worst_first.size() - 1) / 2;
  return worst_first[middle < own_place ? middle : middle + 1];
}

void rank_signal(std::vector<JobRail>& rails, Signal signal, double threshold) {
  const auto index = static_cast<std::size_t>(signal);
  const bool more_is_better = signal == Signal::throughput;
  const auto worse = [more_is_better](double a, double b) { return more_is_better ? a < b : a > b; };
  std::vector<double> values;
  for (JobRail& rail : rails) {
    const auto value = rail.standings.at(index).value = signal_value(rail.period, signal);
    if (value && !rail.idle) values.push_back(*value);
  }
  if (values.size() < 2) return;
  std::ranges::sort(values, worse);
  for (JobRail& rail : rails) {
    SignalRank& standing = rail.standings.at(index);
    if (!standing.value || (rail.idle && more_is_better)) continue;
    const auto place =
        static_cast<std::size_t>(std::ranges::lower_bound(values, *standing.value, worse) - values.begin());
    standing.rank = place + 1;
    standing.others = median_of_others(values, place);
    const double ratio = (*standing.value + kNoise.at(index)) / (*standing.others + kNoise.at(index));
    standing.stands_out = more_is_better ? ratio < threshold : ratio >= kCongestionFactor;
    rail.score += std::max(0.0, std::log2(more_is_better ? 1 / ratio : ratio));
  }
}

}  // namespace

std::string_view to_string(Signal signal) {
  return EnumNames<Signal, kSignals.size()>{{"throughput", "pause_share", "transmit_wait", "retransmits"}}
      .name(signal);
}

Figure figure_of(Signal signal) {
  constexpr std::array kUnits{Figure::transmit, Figure::pause_share, Figure::transmit_wait,
                              Figure::retransmits};
  return kUnits.at(static_cast<std::size_t>(signal));
}

bool JobRail::is_suspect() const {
  if (victim) return standing(Signal::pause_share).stands_out || standing(Signal::transmit_wait).stands_out;
  return blamed || std::ranges::any_of(standings, &SignalRank::stands_out);
}

std::vector<JobRail> rank_rails(std::vector<JobRail> rails, double threshold) {
  mark_idle_rails(rails);
  for (const Signal signal : kSignals) rank_signal(rails, signal, threshold);
  std::ranges::sort(rails, [](const JobRail& a, const JobRail& b) {
    if (a.is_suspect() != b.is_suspect()) return a.is_suspect();
    if (a.score != b.score) return a.score > b.score;
    return a.node == b.node ? natural_less(a.rail(), b.rail()) : natural_less(a.node, b.node);
  });
  return rails;
}

}  // namespace verbena::fleet
