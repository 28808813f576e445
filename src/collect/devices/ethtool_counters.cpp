#include "collect/devices/ethtool_counters.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/text.hpp"
#include "os/netdev_ioctl.hpp"

namespace verbena {
namespace {

bool is_pause_time(const CounterName& name) {
  return name.rule() != nullptr && name.rule()->common->unit == CounterUnit::microseconds;
}

std::vector<std::pair<CounterName, std::size_t>> kept_statistics(const std::vector<std::string>& names) {
  std::vector<std::pair<CounterName, std::size_t>> kept;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!is_queue_statistic(trim(names[i]))) kept.emplace_back("ethtool/" + std::string(trim(names[i])), i);
  }
  std::ranges::sort(kept);
  const auto repeats = std::ranges::unique(kept, {}, &std::pair<CounterName, std::size_t>::first);
  kept.erase(repeats.begin(), repeats.end());
  return kept;
}

}  // namespace

bool is_queue_statistic(std::string_view name) {
  if (name.starts_with('[')) return true;  // bnxt_en: "[0]: rx_ucast_packets"
  for (const std::string_view prefix :
       {"rx", "tx", "ch", "rx_", "tx_", "rx-", "tx-", "rx_queue_", "tx_queue_", "queue_", "qos_tx"}) {
    if (!name.starts_with(prefix)) continue;
    const std::string_view rest = name.substr(prefix.size());
    const auto digits = rest.find_first_not_of("0123456789");
    if (digits == 0 || digits == std::string_view::npos ||
        std::isalnum(static_cast<unsigned char>(rest[digits])) != 0)
      continue;
    // Not a queue, but a class of sizes: "rx_64_bytes_phy", "rx_65_to_127_bytes_phy".
    return !rest.ends_with("_phy");
  }
  return false;
}

EthtoolCalls kernel_ethtool_calls() {
  return {ethtool_statistic_names, ethtool_statistic_values,
          [](const std::string& netdev) { return read_fec_statistics(netdev); }};
}

EthtoolCounters::EthtoolCounters(std::vector<std::string> netdevs, bool repeated, EthtoolCalls calls)
    : repeated_(repeated), calls_(std::move(calls)) {
  for (std::string& netdev : netdevs) members_.push_back({.netdev = std::move(netdev)});
}

bool EthtoolCounters::reads(const std::vector<std::string>& netdevs) const {
  return std::ranges::equal(members_, netdevs, {}, &Member::netdev);
}

// Names and values come from two calls, and a change to the queues moves the counters even where their number
// stays. So values count only when the names are the same before and after them.
Result<std::vector<std::uint64_t>> EthtoolCounters::read_values(Member& member) const {
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    VERBENA_ASSIGN(auto values, calls_.values(member.netdev));
    VERBENA_ASSIGN(auto names, calls_.names(member.netdev));
    if (names == member.names && names.size() == values.size()) return values;
    member.kept = kept_statistics(names);
    member.names = std::move(names);
  }
  return fail(Cause::failed, "ethtool " + member.netdev + ": its counters keep changing");
}

Result<CounterSample> EthtoolCounters::read_member(Member& member) const {
  VERBENA_ASSIGN(const auto values, read_values(member));
  std::vector<Counter> counters;
  counters.reserve(member.kept.size());
  for (const auto& [name, position] : member.kept) counters.push_back({name, values[position]});
  if (member.has_fec) {
    const auto fec = calls_.fec(member.netdev);
    member.has_fec = fec ? !fec->empty() : fec.error().cause != Cause::unsupported;
    if (fec) member.fec = *fec;
    // Those that it gave before are unknown when it fails, and not absent.
    for (const auto& [name, value] : member.has_fec ? member.fec : FecStatistics()) {
      Counter counter{"ethtool/fec." + name, fec ? Reading<std::uint64_t>(value) : fec.error()};
      const auto place = std::ranges::lower_bound(counters, counter.name, {}, &Counter::name);
      counters.insert(place, std::move(counter));
    }
  }
  return CounterSample{.counters = std::move(counters)};
}

std::uint64_t EthtoolCounters::pause_time(const CounterName& name,
                                          const std::vector<std::uint64_t>& members) {
  PauseTime& time =
      pause_times_.try_emplace(name, PauseTime{members, repeated_ ? 0 : std::ranges::max(members)})
          .first->second;
  std::uint64_t longest = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const bool was_reset = members[i] < time.members[i];
    longest = std::max(longest, members[i] - (was_reset ? 0 : time.members[i]));
  }
  time.members = members;
  return time.total += longest;
}

Result<std::vector<Counter>> EthtoolCounters::read_members() {
  std::vector<CounterSample> samples;
  for (Member& member : members_) {
    VERBENA_ASSIGN(samples.emplace_back(), read_member(member));
  }
  std::vector<Counter> joined;
  if (samples.empty()) return joined;
  if (samples.size() == 1) return std::move(samples.front().counters.edit());
  std::vector<std::uint64_t> values;
  for (const Counter& counter : samples.front().counters) {
    values.clear();
    const Counter* unread = nullptr;
    for (const CounterSample& sample : samples) {
      const Counter* its = sample.find(counter.name.text());
      if (its != nullptr && its->value) values.push_back(*its->value);
      if (its != nullptr && !its->value) unread = its;
    }
    if (unread != nullptr) joined.push_back(*unread);
    // A counter that a member lacks has no sum.
    if (values.size() < samples.size()) continue;
    joined.push_back({counter.name, is_pause_time(counter.name) ? pause_time(counter.name, values)
                                                                : std::reduce(values.begin(), values.end())});
  }
  // Each member has a cable, and so an error rate, of its own.
  for (std::size_t i = 0; i < samples.size(); ++i) {
    for (const std::string_view name : {"fec.corrected_bits", "rx_corrected_bits_phy", "rx_bits_phy"}) {
      if (const Counter* its = samples[i].find(std::string("ethtool/").append(name)))
        joined.push_back({member_counter(members_[i].netdev, name), its->value});
    }
  }
  std::ranges::sort(joined, {}, &Counter::name);
  return joined;
}

CounterSample EthtoolCounters::read() {
  CounterSample sample;
  std::vector<Counter>& sums = sample.counters.edit();
  auto counters = read_members();
  if (!counters) {
    for (const CounterName& name : last_names_) sums.push_back({name, counters.error()});
    if (last_names_.empty() && counters.error().cause != Cause::unsupported)
      sample.failures.push_back(counters.error());
    return sample;
  }
  sums = std::move(*counters);
  if (!std::ranges::equal(sums, last_names_, {}, &Counter::name)) {
    last_names_.clear();
    for (const Counter& counter : sums) last_names_.push_back(counter.name);
  }
  return sample;
}

}  // namespace verbena
