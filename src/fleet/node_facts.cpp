#include "fleet/node_facts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/enum_names.hpp"
#include "base/units.hpp"

namespace verbena::fleet {
namespace {

// Adds the facts of one subject.
struct FactList {
  template <class T>
  void add(Property property, const Reading<T>& reading, const char* format = "{}", std::string cohort = {},
           std::string board = {}) const {
    // One line says that a device hung; each value that this hid needs none.
    if (!reading && unreadable) return;
    Fact& fact = facts.emplace_back(Fact{
        .property = property, .subject = subject, .cohort = std::move(cohort), .board = std::move(board)});
    if (!reading) {
      fact.detail = reading.error().text();
    } else if constexpr (std::is_enum_v<T>) {
      fact.value = to_string(*reading);
    } else {
      fact.value = fmt::format(fmt::runtime(format), *reading);
    }
  }
  void flag(Property property, std::string_view value, std::string detail = {}, double weight = 0) const {
    facts.push_back({property, subject, std::string(value), std::move(detail), {}, weight});
  }

  std::vector<Fact>& facts;
  std::string subject;
  bool unreadable = false;
};

bool counts_trouble(const CommonCounter& counter) {
  return counter.group == CounterGroup::error || counter.group == CounterGroup::link;
}

// Of the entry that `verbena env` would tell a job to use.
Reading<std::string> usual_gid_index(const PortView& view) {
  if (!view.port.gids) return view.port.gids.error();
  return view.gid == nullptr ? "none" : std::to_string(view.gid->index);
}

// The other nodes settle what one cannot.
bool is_compared(const PortView& view) {
  return view.owner.parent == nullptr ? view.role == Role::fabric || view.may_be_rail
                                      : view.role == Role::fabric && view.link->role != Role::fabric;
}

void add_rising_errors(const FactList& list, const CounterSample& now, const CounterSample& earlier) {
  const PortCounters counters(now, &earlier);
  for (const CommonTrend& trend : counters.all()) {
    if (!counts_trouble(*trend.counter) || !trend.change || *trend.change == 0) continue;
    const Duration window = std::chrono::round<std::chrono::milliseconds>(now.time - earlier.time);
    list.flag(Property::errors, trend.label(),
              fmt::format("+{} in {}", *trend.change, format_duration(window)),
              trend.per_second ? *trend.per_second : 0);
  }
}

const CounterSample* earliest_sample(const Device& device, const Port& port, const ErrorBaseline* baseline) {
  const CounterSample* own = port.earlier ? &*port.earlier : nullptr;
  if (baseline == nullptr) return own;
  const auto found = baseline->ports.find({device.key, port.number});
  const bool older =
      found != baseline->ports.end() && found->second.time < (own != nullptr ? own : &port.counters)->time;
  return older ? &found->second : own;
}

void add_port(const FactList& list, const PortView& view) {
  const Port& port = view.port;
  list.add(Property::state, view.state);
  list.add(Property::link_layer, port.link_layer);
  // The rest of a port without a link differs only because of that.
  if (view.is_down()) return;
  list.add(Property::rate, view.capacity_gbps, "{:g} Gb/s");
  list.add(Property::mtu, port.active_mtu);
  if (port.netdev) list.add(Property::netdev_mtu, port.netdev->mtu);
  if (port.link_layer.is(LinkLayer::ethernet)) list.add(Property::gid_index, usual_gid_index(view));
}

void add_device(const FactList& list, const Device& device) {
  list.flag(Property::rail, "present");
  if (device.failure)
    list.flag(Property::unreadable, to_string(device.failure->cause), device.failure->text());
  if (!device.failure) list.flag(Property::ports, std::to_string(device.ports.size()));
  const Reading<std::string>& model = device.board_id ? device.board_id : device.model;
  list.add(Property::model, model);
  // Each generation of adapter has a series of firmware versions of its own.
  list.add(Property::firmware, device.firmware, "{}", device.model ? *device.model : "",
           !device.model && device.board_id ? *device.board_id : "");
  list.add(Property::driver, device.driver);
  if (const Attribute* version = find_attribute(device.attributes, "driver_version")) {
    list.add(Property::driver_version, version->value);
  }
  if (!device.pci) return;
  list.add(Property::pcie_width, device.pci->link.width, "x{}");
  list.add(Property::pcie_speed, device.pci->link.speed_gts, "{:g} GT/s");
}

// A whole adapter that a pod has taken may be any rail.
bool has_lent_adapter(const Snapshot& snapshot) {
  const auto is_moved = [](const Device& device) { return device.moved_to && !device.is_virtual_function(); };
  const auto is_whole = [](const UnseenDevice& device) { return device.physical_function.empty(); };
  return std::ranges::any_of(snapshot.devices, is_moved) ||
         (snapshot.unseen && std::ranges::any_of(snapshot.unseen->devices, is_whole));
}

void add_checks(std::vector<Fact>& facts, const Verdict& verdict) {
  for (const Finding& finding : verdict.findings) {
    if (finding.status != CheckStatus::fail && finding.status != CheckStatus::warn) continue;
    FactList{facts, finding.subject}.flag(
        finding.status == CheckStatus::fail ? Property::failed_check : Property::warning_check, finding.id,
        // A report is passed around, so it names no process or cgroup.
        finding.blame == Blame::job ? "a job is near a limit; see `verbena res` there"
        : finding.expected.empty()  ? finding.observed
                                    : finding.observed + "; expected " + finding.expected);
  }
}

}  // namespace

std::string_view to_string(Property property) {
  constexpr EnumNames<Property, 20> kNames{
      {"unreadable", "rail",           "ports",  "state",      "errors",       "rate",         "pcie_width",
       "pcie_speed", "link_layer",     "mtu",    "netdev_mtu", "gid_index",    "model",        "firmware",
       "driver",     "driver_version", "kernel", "rdma_core",  "failed_check", "warning_check"}};
  return kNames.name(property);
}

ErrorBaseline error_baseline(const Snapshot& snapshot) {
  ErrorBaseline baseline{.boot_id = snapshot.host.boot_id};
  for (const Device& device : snapshot.devices) {
    for (const Port& port : device.ports) {
      CounterSample& sample = baseline.ports[{device.key, port.number}];
      sample.time = port.counters.time;
      std::ranges::copy_if(port.counters.counters, std::back_inserter(sample.counters.edit()),
                           [](const Counter& counter) {
                             const CounterRule* rule = counter.name.rule();
                             return rule != nullptr && counts_trouble(*rule->common);
                           });
    }
  }
  return baseline;
}

NodeFacts node_facts(const NodeState& state, const Verdict& verdict, const ErrorBaseline* baseline) {
  const Snapshot& snapshot = state.snapshot;
  if (baseline != nullptr && baseline->boot_id != snapshot.host.boot_id) baseline = nullptr;
  NodeFacts found{.lists_all_devices = snapshot.discovery_problems.empty() && !has_lent_adapter(snapshot)};
  const FactList node{found.facts, "node"};
  node.add(Property::kernel, snapshot.host.kernel);
  node.add(Property::rdma_core, snapshot.host.rdma_core);
  for (const Problem& problem : snapshot.discovery_problems)
    node.flag(Property::unreadable, "devices", problem.message);
  for (const DeviceView& owner : state.devices) {
    if (owner.ports.empty() ? !owner.is_needed() : std::ranges::none_of(owner.ports, is_compared)) continue;
    const Device& device = owner.device;
    add_device({found.facts, device.name, device.failure.has_value()}, device);
    if (device.model && device.board_id) found.cohorts_by_board.emplace(*device.board_id, *device.model);
    for (const PortView& view : owner.ports) {
      if (!is_compared(view)) continue;
      const Port& port = view.port;
      const FactList list{found.facts, view.name, device.failure.has_value()};
      add_port(list, view);
      if (const auto* earlier = earliest_sample(device, port, baseline))
        add_rising_errors(list, port.counters, *earlier);
    }
  }
  add_checks(found.facts, verdict);
  return found;
}

}  // namespace verbena::fleet
