#include "diff/snapshot_diff.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "diff/state_facts.hpp"

namespace verbena {
namespace {

bool are_known_to_differ(const Reading<std::string>& a, const Reading<std::string>& b) {
  return a && b && *a != *b;
}

class Comparison {
 public:
  Comparison(const Snapshot& before, const Snapshot& after) : before_(before), after_(after) {}

  SnapshotDiff run() {
    diff_.elapsed = after_.time - before_.time;
    const bool same_boot = !are_known_to_differ(before_.host.boot_id, after_.host.boot_id) &&
                           !are_known_to_differ(before_.host.hostname, after_.host.hostname);
    const auto obstacle = counter_obstacle(same_boot);
    if (obstacle) diff_.problems.push_back({"counters", "not compared: " + *obstacle});
    compare_facts("host", state_facts(before_.host), state_facts(after_.host), true);
    compare_devices(!obstacle);
    compare_holdings(same_boot);
    return std::move(diff_);
  }

 private:
  bool is_timed() const { return before_.origin == Origin::live && after_.origin == Origin::live; }

  std::optional<std::string> counter_obstacle(bool same_boot) const {
    if (!same_boot) return "the snapshots are of different hosts or boots";
    if (is_timed() ? after_.monotonic < before_.monotonic : after_.time < before_.time)
      return "the second snapshot is the older; swap them";
    return std::nullopt;
  }

  // With `whole` false, a fact that one side lacks may only not have been read.
  void compare_facts(const std::string& subject, const std::vector<Attribute>& old,
                     const std::vector<Attribute>& now, bool whole) {
    const Reading<std::string> none = std::string("none");
    for (const Attribute& fact : now) {
      const Attribute* was = find_attribute(old, fact.name);
      if (was == nullptr) {
        if (whole && fact.value) diff_.changes.push_back({subject, fact.name, none, fact.value});
      } else if (was->value.optional() != fact.value.optional() && was_asked(was->value) &&
                 was_asked(fact.value)) {
        diff_.changes.push_back({subject, fact.name, was->value, fact.value});
      }
    }
    for (const Attribute& fact : old) {
      if (whole && fact.value && find_attribute(now, fact.name) == nullptr)
        diff_.changes.push_back({subject, fact.name, fact.value, none});
    }
  }

  static bool was_asked(const Reading<std::string>& value) {
    return value || value.error().cause != Cause::not_read;
  }

  // For each later device, its earlier self or null.
  std::vector<const Device*> match_devices() const {
    std::vector<const Device*> matches(after_.devices.size());
    std::set<const Device*> taken;
    for (const auto identity : {&Device::key, &Device::name}) {
      std::map<std::string_view, const Device*> free;
      for (const Device& device : before_.devices) {
        if (!taken.contains(&device) && !(device.*identity).empty()) free[device.*identity] = &device;
      }
      for (std::size_t i = 0; i < matches.size(); ++i) {
        const auto found =
            matches[i] == nullptr ? free.extract(after_.devices[i].*identity) : decltype(free)::node_type();
        if (found) taken.insert(matches[i] = found.mapped());
      }
    }
    return matches;
  }

  static Reading<std::string> absence(const Snapshot& snapshot, const Device& device) {
    if (snapshot.is_unseen(device.name, device.key)) return std::string("in another network namespace");
    if (snapshot.discovery_problems.empty()) return std::string("absent");
    return Error{Cause::failed, snapshot.discovery_problems.front().message};
  }

  void compare_devices(bool with_counters) {
    const std::vector<const Device*> matches = match_devices();
    const std::string present = "present";
    for (std::size_t i = 0; i < matches.size(); ++i) {
      const Device& device = after_.devices[i];
      if (matches[i] == nullptr) {
        diff_.changes.push_back({device.name, "device", absence(before_, device), present});
      } else {
        compare_device(*matches[i], device, with_counters);
      }
    }
    const std::set<const Device*> kept(matches.begin(), matches.end());
    for (const Device& device : before_.devices) {
      if (!kept.contains(&device))
        diff_.changes.push_back({device.name, "device", present, absence(after_, device)});
    }
  }

  void compare_device(const Device& old, const Device& now, bool with_counters) {
    const bool whole = !old.failure && !now.failure && old.limits.known() == now.limits.known();
    compare_facts(now.name, state_facts(old), state_facts(now), whole);
    DeviceMovement movement{now.name};
    for (const Port& port : now.ports) {
      const Port* was = old.find_port(port.number);
      if (was == nullptr) continue;
      compare_facts(port_name(now, port), state_facts(*was), state_facts(port),
                    whole && was->gids.known() == port.gids.known());
      if (with_counters)
        movement.ports.push_back(compare_counters(port_name(now, port), was->counters, port));
    }
    if (with_counters) diff_.devices.push_back(std::move(movement));
  }

  PortMovement compare_counters(const std::string& subject, CounterSample earlier, const Port& port) {
    // When a tree of files was read says nothing of when it was copied, so it bounds no change and gives no
    // rate.
    if (!is_timed()) earlier.time = port.counters.time - std::chrono::years(10);
    // A snapshot against itself has an interval of no length, in which nothing moved.
    if (earlier.time == port.counters.time) earlier.time -= Duration(1);
    PortMovement movement{port.number, PortCounters(port.counters, &earlier).all(),
                          raw_trends(port.counters, &earlier)};
    std::erase_if(movement.raw, [](const RawTrend& trend) { return !trend.change || *trend.change == 0; });
    std::map<std::string, std::vector<std::string>> by_reason;
    for (CommonTrend& trend : movement.common) {
      if (!is_timed()) trend.per_second = Error{Cause::unsupported, "files have no time"};
      if (trend.change.failed())
        by_reason[trend.total ? trend.change.error().text() : "it could not be read"].push_back(
            trend.label());
    }
    for (const auto& [reason, names] : by_reason) {
      diff_.problems.push_back({subject, "change unknown (" + reason + "): " + join(names, ", ")});
    }
    return movement;
  }

  void compare_holdings(bool same_boot) {
    if (before_.resources && after_.resources) {
      diff_.resources = compare_resources(*before_.resources, *after_.resources, same_boot);
      diff_.problems.insert(diff_.problems.end(), diff_.resources.problems.begin(),
                            diff_.resources.problems.end());
    } else if (before_.resources || after_.resources) {
      diff_.problems.push_back({"resources", "not compared: only one snapshot has them"});
    }
  }

  const Snapshot& before_;
  const Snapshot& after_;
  SnapshotDiff diff_;
};

}  // namespace

SnapshotDiff diff_snapshots(const Snapshot& before, const Snapshot& after) {
  return Comparison(before, after).run();
}

}  // namespace verbena
