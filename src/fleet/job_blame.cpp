#include "fleet/job_blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "history/figures.hpp"

namespace verbena::fleet {
namespace {

using history::increase_of;

// A healthy link has a few of anything.
constexpr std::uint64_t kLeastErrors = 10;
// As for the alarm transport_errors: one timeout in a million packets of 4 KiB.
constexpr double kMostTimeoutsPerByte = 1e-6 / 4096;

// Counters and alarms that no peer can cause.
constexpr std::array<std::string_view, 7> kOwnCounters{
    "symbol_errors", "link_error_recoveries",    "link_integrity_errors", "receive_errors",
    "fcs_errors",    "fec_uncorrectable_blocks", "pcie_nonfatal_errors"};
constexpr std::array<std::string_view, 10> kOwnAlarms{
    "link_down", "link_flapping", "firmware_fault", "module_error",  "pcie_errors",
    "ber_high",  "optical_power", "rate_degraded",  "bond_degraded", "no_subnet_manager"};

End end_of(const JobRail& rail) { return {rail.node, rail.period.device, rail.period.port}; }

// How often it waited in vain for a peer; 0 for no more than on a healthy fabric.
double waits_in_vain(const history::Period& period) {
  const auto timeouts = static_cast<double>(increase_of(period, "ack_timeouts"));
  const double failures = static_cast<double>(increase_of(period, "retries_exhausted")) +
                          static_cast<double>(increase_of(period, "unresponsive_remote_events"));
  const double bytes =
      history::mean_of(period, history::Figure::transmit).value_or(0) * to_seconds(period.length);
  const bool is_many = timeouts >= std::max<double>(kLeastErrors, bytes * kMostTimeoutsPerByte);
  return is_many || failures > 0 ? timeouts + failures : 0;
}

// What reached it had gaps, or came twice since its acknowledgements were lost.
bool missed_packets(const history::Period& period) {
  return increase_of(period, "out_of_sequence") > 0 || increase_of(period, "duplicate_requests") > 0;
}

// Two ends whose queue pairs failed. An address that no agent has stands for a node.
using Pair = std::pair<End, End>;

class JobJudge {
 public:
  JobJudge(const std::vector<JobEvent>& events, const std::vector<JobRail>& rails) : events_(events) {
    for (const JobRail& rail : rails) {
      const End end = end_of(rail);
      rails_.emplace(end, &rail);
      nodes_.insert(rail.node);
      if (const double waits = waits_in_vain(rail.period); waits > 0) waiting_[end] = waits;
    }
    for (const JobEvent& one : events) {
      if (!one.event.queue_pair || one.event.state == "moving") continue;
      // One that stopped with no timeout may only have finished.
      if (one.event.state == "error") failed_.insert(one.end);
      if (one.event.state == "error" || waiting_.contains(one.end)) add_pair(one);
    }
  }

  JobBlame judge() {
    blame_falls();
    blame_tcp();
    const std::size_t shown = blame_.culprits.size();
    blame_own_faults();
    std::erase_if(pairs_,
                  [this](const Pair& pair) { return is_blamed(pair.first) || is_blamed(pair.second); });
    if (blame_.culprits.empty() && pairs_.empty()) blame_by_counters();
    while (!pairs_.empty() && blame_shared_end()) {
    }
    for (const Pair& pair : pairs_) blame_path(pair);
    std::stable_partition(blame_.culprits.begin() + static_cast<std::ptrdiff_t>(shown), blame_.culprits.end(),
                          [](const Culprit& culprit) { return culprit.certainty == "likely"; });
    for (const auto& [end, waits] : waiting_) failed_.insert(end);
    std::ranges::copy_if(failed_, std::back_inserter(blame_.victims),
                         [this](const End& end) { return !is_blamed(end); });
    return std::move(blame_);
  }

 private:
  void add_pair(const JobEvent& one) {
    if (one.peer) {
      pairs_.insert(std::minmax(one.end, *one.peer));
    } else if (const auto& address = one.event.queue_pair->peer_address) {
      strangers_.insert(*address);
      pairs_.emplace(one.end, End{*address});
    }
  }

  bool is_blamed(const End& end) const {
    return std::ranges::any_of(blamed_, [&end](const End& blamed) { return blamed.covers(end); });
  }

  bool is_idle(const End& end) const {
    const auto rail = rails_.find(end);
    return rail != rails_.end() && rail->second->idle && !waiting_.contains(end) && !failed_.contains(end);
  }

  void accuse(std::string_view cause, std::string_view certainty, const End& end, const std::string& why) {
    blamed_.push_back(end);
    Culprit& culprit =
        blame_.culprits.emplace_back(Culprit{cause, certainty, {end}, {}, end.text() + ": " + why});
    if (strangers_.contains(end.node)) culprit.address = std::exchange(culprit.ends, {}).front().node;
  }

  void blame_falls() {
    std::vector<End> order;
    std::map<End, std::uint64_t> falls;
    std::set<End> down;
    for (const auto& [end, event, peer] : events_) {
      if (event.kind == "device" && !is_blamed(end))
        accuse("device_gone", "shown", end, "the device disappeared");
      if (event.kind != "port" || event.name == "rate" || is_idle(end)) continue;
      std::uint64_t count = 0;
      if (event.name == "drops") {
        count = parse_uint(event.state).value_or(1);
      } else if (event.state == "active") {
        down.erase(end);
      } else if (event.message == "was active") {
        count = 1;
        down.insert(end);
      }
      if (count > 0 && !falls.contains(end)) order.push_back(end);
      if (count > 0) falls[end] += count;
    }
    for (const End& end : order) {
      if (is_blamed(end)) continue;
      const std::string times = falls[end] == 1 ? "" : fmt::format(" {} times", falls[end]);
      accuse(falls[end] > 1 ? "link_flapping" : "link_down", "shown", end,
             fmt::format("the link went down{}{}", times, down.contains(end) ? "" : ", and came back"));
    }
  }

  void blame_tcp() {
    std::set<End> ends;
    for (const JobEvent& one : events_) {
      if (one.event.kind == "tcp") ends.insert(one.end);
    }
    // A job that also used its rails was saving a checkpoint.
    const bool used_rdma = std::ranges::any_of(rails_, [](const auto& rail) {
      const history::Jobs& senders = rail.second->period.senders;
      return senders && !senders->empty();
    });
    if (ends.empty() || used_rdma) return;
    blame_.culprits.push_back({"tcp_fallback",
                               "likely",
                               {ends.begin(), ends.end()},
                               {},
                               "it sent over TCP, and none of its queue pairs was seen to move"});
  }

  void blame_own_faults() {
    const std::string_view certainty = waiting_.empty() && failed_.empty() ? "possible" : "likely";
    for (const auto& [end, event, peer] : events_) {
      if (is_blamed(end) || is_idle(end)) continue;
      if (event.kind == "alarm" && std::ranges::count(kOwnAlarms, event.name) > 0)
        accuse("alarm", certainty, end, event.name + ": " + event.message);
      if (event.kind == "counter" && std::ranges::count(kOwnCounters, event.name) > 0 &&
          event.value >= kLeastErrors)
        accuse("link_errors", certainty, end, event.name + " " + event.message);
    }
  }

  std::string_view cause_of(const std::set<Pair>& pairs) const {
    const auto lost = [this](const Pair& pair) {
      return waiting_.contains(pair.first) || waiting_.contains(pair.second);
    };
    return std::ranges::any_of(pairs, lost) ? "path_loss" : "failing_pairs";
  }

  // A rail, or else a node, that fails with more other nodes than any other does.
  bool blame_shared_end() {
    std::map<End, std::set<std::string>> partners;
    for (const auto& [a, b] : pairs_) {
      for (const End& end : {a, End{a.node}}) partners[end].insert(b.node);
      for (const End& end : {b, End{b.node}}) partners[end].insert(a.node);
    }
    std::size_t most = 1;
    for (const auto& [end, nodes] : partners) most = std::max(most, nodes.size());
    std::vector<End> shared;
    for (const auto& [end, nodes] : partners) {
      if (nodes.size() == most) shared.push_back(end);
    }
    // Where several nodes fail with as many, as when all fail with all, none stands out.
    if (most == 1 || shared.front().node != shared.back().node) return false;
    const End culprit = shared.size() == 2 ? shared.back() : shared.front();
    std::set<Pair> explained;
    std::erase_if(pairs_, [&](const Pair& pair) {
      return (culprit.covers(pair.first) || culprit.covers(pair.second)) && explained.insert(pair).second;
    });
    accuse(cause_of(explained), "likely", culprit,
           fmt::format("queue pairs between it and {} other nodes failed", most));
    return true;
  }

  void blame_path(Pair pair) {
    const auto got_twice = [this](const End& end) {
      const auto rail = rails_.find(end);
      return rail != rails_.end() && increase_of(rail->second->period, "duplicate_requests") > 0;
    };
    // The end that was waited for comes first.
    if (waiting_.contains(pair.first) && !waiting_.contains(pair.second)) std::swap(pair.first, pair.second);
    const auto& [first, second] = pair;
    Culprit culprit{cause_of({pair}), "possible"};
    if (culprit.cause != "path_loss") {
      culprit.summary = fmt::format("queue pairs between {} and {} failed", first.text(), second.text());
    } else if (waiting_.contains(first)) {
      culprit.summary = fmt::format("{} and {} lost each other's packets", first.text(), second.text());
    } else {
      culprit.summary = fmt::format(
          "{} {} {}", first.text(),
          got_twice(first) ? "answered, but its answers did not reach" : "did not answer", second.text());
    }
    culprit.summary += "; one pair cannot show which end, or the path, is at fault";
    for (const End& end : {first, second}) {
      if (strangers_.contains(end.node)) culprit.address = end.node;
      if (!strangers_.contains(end.node)) culprit.ends.push_back(end);
    }
    blame_.culprits.push_back(std::move(culprit));
  }

  // Where no queue pair was caught, the counters must tell who was waited for.
  void blame_by_counters() {
    if (waiting_.empty()) return;
    if (nodes_.size() == 2) return pair_two_nodes();
    std::set<std::string> waiting_nodes;
    double all_waits = 0;
    for (const auto& [end, waits] : waiting_) {
      waiting_nodes.insert(end.node);
      all_waits += waits;
    }
    std::vector<End> missing;
    for (const auto& [end, rail] : rails_) {
      if (missed_packets(rail->period)) missing.push_back(end);
    }
    if (missing.size() == 1 && waiting_nodes.size() - waiting_nodes.count(missing[0].node) >= 2)
      return accuse("path_loss", "likely", missing[0],
                    "several nodes timed out, and it alone got packets twice or out of sequence");
    // The end that all pairs share times out about as often as all of its peers together.
    const auto& [worst, waits] =
        *std::ranges::max_element(waiting_, {}, [](const auto& entry) { return entry.second; });
    const double share = waits / all_waits;
    if (waiting_nodes.size() >= 3 && share >= 0.42 && share <= 0.6 && is_well_above_the_rest(worst, waits))
      return accuse("path_loss", "likely", worst, "it timed out about as often as all of its peers together");
    blame_.culprits.push_back(
        {"path_loss",
         "possible",
         {},
         {},
         "packets were lost, and nothing shows where; those that timed out may only be the victims"});
  }

  bool is_well_above_the_rest(const End& worst, double waits) const {
    return std::ranges::all_of(
        waiting_, [&](const auto& other) { return other.first == worst || 1.5 * other.second <= waits; });
  }

  void pair_two_nodes() {
    for (const auto& [end, waits] : waiting_) {
      End peer{end.node == *nodes_.begin() ? *nodes_.rbegin() : *nodes_.begin(), end.device, end.port};
      if (!rails_.contains(peer)) peer = {peer.node};
      pairs_.insert(std::minmax(end, peer));
    }
  }

  const std::vector<JobEvent>& events_;
  std::map<End, const JobRail*> rails_;
  std::set<std::string> nodes_;
  std::map<End, double> waiting_;
  std::set<End> failed_;  // where a queue pair was in error
  std::set<Pair> pairs_;
  std::set<std::string> strangers_;  // addresses that no agent has
  std::vector<End> blamed_;
  JobBlame blame_;
};

}  // namespace

JobBlame blame_job(const std::vector<JobEvent>& events, const std::vector<JobRail>& rails) {
  return JobJudge(events, rails).judge();
}

void apply_blame(const JobBlame& blame, std::vector<JobRail>& rails) {
  for (JobRail& rail : rails) {
    const End end = end_of(rail);
    rail.blamed = std::ranges::any_of(blame.culprits, [&end](const Culprit& culprit) {
      return culprit.certainty != "possible" && culprit.cause != "tcp_fallback" && culprit.ends.size() == 1 &&
             culprit.ends[0].covers(end);
    });
    rail.victim = std::ranges::binary_search(blame.victims, end);
  }
  std::ranges::stable_sort(rails, std::greater(),
                           [](const JobRail& rail) { return std::pair(rail.blamed, rail.is_suspect()); });
}

}  // namespace verbena::fleet
