#include "collect/devices/ethtool_counters.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "collect/devices/fec_statistics.hpp"
#include "os/netdev_ioctl.hpp"

namespace verbena {
namespace {

// A counter that a member lacks has no sum.
void add_member_counters(std::vector<Counter>& sums, std::vector<Counter> more) {
  const CounterSample member{.counters = std::move(more)};
  std::erase_if(sums, [&member](const Counter& sum) { return member.find(sum.name.text()) == nullptr; });
  for (Counter& sum : sums) *sum.value += *member.find(sum.name.text())->value;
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

EthtoolCounters::EthtoolCounters(std::vector<std::string> netdevs) {
  for (std::string& netdev : netdevs) members_.push_back({.netdev = std::move(netdev)});
}

bool EthtoolCounters::reads(const std::vector<std::string>& netdevs) const {
  return std::ranges::equal(members_, netdevs, {}, &Member::netdev);
}

Result<std::vector<Counter>> EthtoolCounters::read_member(Member& member) {
  VERBENA_ASSIGN(const auto values, ethtool_statistic_values(member.netdev));
  if (values.size() != member.statistics) {
    VERBENA_ASSIGN(const auto names, ethtool_statistic_names(member.netdev));
    if (names.size() != values.size())
      return fail(Cause::failed, "ethtool " + member.netdev + ": its counters changed");
    member.statistics = names.size();
    member.kept.clear();
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!is_queue_statistic(trim(names[i])))
        member.kept.emplace_back("ethtool/" + std::string(trim(names[i])), i);
    }
    std::ranges::sort(member.kept);
    const auto repeats = std::ranges::unique(member.kept, {}, &std::pair<CounterName, std::size_t>::first);
    member.kept.erase(repeats.begin(), repeats.end());
  }
  std::vector<Counter> counters;
  counters.reserve(member.kept.size());
  for (const auto& [name, position] : member.kept) counters.push_back({name, values[position]});
  if (member.has_fec) {
    const auto fec = read_fec_statistics(member.netdev);
    member.has_fec = fec ? !fec->empty() : fec.error().cause != Cause::unsupported;
    for (const auto& [name, value] : fec.value_or(FecStatistics())) {
      Counter counter{"ethtool/fec." + name, value};
      const auto place = std::ranges::lower_bound(counters, counter.name, {}, &Counter::name);
      counters.insert(place, std::move(counter));
    }
  }
  return counters;
}

CounterSample EthtoolCounters::read() {
  CounterSample sample;
  std::vector<Counter>& sums = sample.counters.edit();
  for (Member& member : members_) {
    auto counters = read_member(member);
    if (!counters) {
      sums.clear();
      for (const CounterName& name : last_names_) sums.push_back({name, counters.error()});
      if (last_names_.empty() && counters.error().cause != Cause::unsupported)
        sample.failures.push_back(counters.error());
      return sample;
    }
    if (&member == members_.data()) {
      sums = std::move(*counters);
    } else {
      add_member_counters(sums, std::move(*counters));
    }
  }
  if (!std::ranges::equal(sums, last_names_, {}, &Counter::name)) {
    last_names_.clear();
    for (const Counter& counter : sums) last_names_.push_back(counter.name);
  }
  return sample;
}

}  // namespace verbena
