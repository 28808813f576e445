// find_problems, of ports.hpp.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "derive/counters.hpp"
#include "derive/ports.hpp"
#include "model/readings.hpp"

namespace verbena {
namespace {

// Gathers the unknown values of one subject by reason, so that forty counters with one fault take one line.
class UnknownValues {
 public:
  explicit UnknownValues(const std::optional<Error>& already_told) : already_told_(already_told) {}

  void add(std::string_view name, const Error& error) {
    if (already_told_ && error.cause == already_told_->cause) return;
    std::string reason = error.text();
    if (const auto colon = reason.find(": "); reason.starts_with('/') && colon != std::string::npos) {
      reason.erase(0, colon + 2);
    }
    auto entry = std::ranges::find(entries_, reason, &Entry::reason);
    if (entry == entries_.end()) entry = entries_.insert(entry, {reason});
    if (std::ranges::count(entry->names, name) == 0) entry->names.emplace_back(name);
  }

  template <class T>
  void add_all(const T& value, std::string_view name = {}) {
    each_unknown(
        value,
        [this](std::string_view its_name, const auto& reading) {
          // A counter that is listed and gives nothing is worth telling, even if the hardware just lacks it.
          const bool counter = its_name.find('/') != std::string_view::npos;
          if (reading.failed() || (counter && reading.error().cause == Cause::unsupported)) {
            add(its_name, reading.error());
          }
        },
        name);
  }

  void report(const std::string& subject, std::vector<Problem>& problems) {
    constexpr std::size_t kNamed = 3;
    for (auto& [reason, names] : entries_) {
      const std::string more = names.size() > kNamed ? fmt::format(" and {} more", names.size() - 1) : "";
      if (!more.empty()) names.resize(1);
      problems.push_back({subject, fmt::format("{}{} unknown: {}", join(names, ", "), more, reason)});
    }
  }

 private:
  struct Entry {
    std::string reason;
    std::vector<std::string> names;
  };
  const std::optional<Error>& already_told_;
  std::vector<Entry> entries_;
};

std::optional<std::string> link_problem(const Port& port) {
  if (!port.state || *port.state == PortState::active || !is_meant_to_work(port)) return std::nullopt;
  if (*port.state == PortState::down) {
    return "down" + (port.physical_state ? " (" + *port.physical_state + ")" : "") +
           ", though it is set up for use";
  }
  const bool managed = !port.link_layer.is(LinkLayer::ethernet);
  return fmt::format("stuck in {}{}", to_string(*port.state),
                     managed ? ": no subnet manager has activated it" : "");
}

void add_link_problems(const Device& device, const Port& port, std::vector<Problem>& problems) {
  const std::string subject = port_name(device, port);
  if (auto message = link_problem(port)) problems.push_back({subject, std::move(*message)});
  if (port.bond) {
    for (const BondMember& member : port.bond->members) {
      if (!member.netdev.carrier.is(false)) continue;
      problems.push_back(
          {subject, fmt::format("{} of {} has no link", member.netdev.name, port.bond->netdev.name)});
    }
  }
}

void add_port_problems(const Device& device, const Port& port, std::vector<Problem>& problems) {
  const std::string subject = port_name(device, port);
  UnknownValues unknown(device.failure);
  unknown.add_all(port);
  for (const Error& failure : port.counters.failures) unknown.add("counters", failure);
  unknown.report(subject, problems);
  std::vector<std::string> saturated;
  const PortCounters counters(port);
  for (const CommonTrend& trend : counters.all()) {
    if (trend.saturated) saturated.push_back(trend.label());
  }
  if (!saturated.empty())
    problems.push_back({subject, join(saturated, ", ") + " saturated: no longer counting"});
}

void add_device_problems(const Device& device, std::vector<Problem>& problems) {
  UnknownValues unknown(device.failure);
  const auto field = [&unknown](std::string_view name, const auto& member) {
    if (name != "ports") unknown.add_all(member, name);
  };
  Schema<Device>::fields(device, field);
  unknown.report(device.name, problems);
  for (const Port& port : device.ports) add_port_problems(device, port, problems);
}

}  // namespace

std::vector<Problem> find_problems(const Snapshot& snapshot) {
  std::vector<Problem> problems = snapshot.discovery_problems;
  for (const Device& device : snapshot.devices) {
    if (device.failure) problems.push_back({device.name, device.failure->text()});
    for (const Port& port : device.ports) add_link_problems(device, port, problems);
  }
  for (const Device& device : snapshot.devices) add_device_problems(device, problems);
  const std::optional<Error> nothing_told;
  UnknownValues unknown(nothing_told);
  unknown.add_all(snapshot.host);
  unknown.report("host", problems);
  return problems;
}

}  // namespace verbena
