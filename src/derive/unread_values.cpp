// unread_values, of node_state.hpp.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "derive/node_state.hpp"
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

void add_device_problems(const DeviceView& view, std::vector<Problem>& problems) {
  const Device& device = view.device;
  UnknownValues of_device(device.failure);
  const auto field = [&of_device](std::string_view name, const auto& member) {
    if (name != "ports") of_device.add_all(member, name);
  };
  Schema<Device>::fields(device, field);
  of_device.report(device.name, problems);
  for (const PortView& each : view.ports) {
    // An empty cage, or a restricted function, refuses reads as a matter of course.
    if (!each.is_watched()) continue;
    UnknownValues of_port(device.failure);
    const auto port_field = [&of_port](std::string_view name, const auto& member) {
      if (name != "state" && name != "earlier")
        of_port.add_all(member, name);  // port.state tells of the first
    };
    Schema<Port>::fields(each.port, port_field);
    for (const Error& failure : each.port.counters.failures) of_port.add("counters", failure);
    of_port.report(each.name, problems);
  }
}

}  // namespace

std::vector<Problem> unread_values(const NodeState& node) {
  std::vector<Problem> problems;
  for (const DeviceView& device : node.devices) {
    if (device.is_watched()) add_device_problems(device, problems);
  }
  const std::optional<Error> nothing_told;
  UnknownValues of_host(nothing_told);
  of_host.add_all(node.snapshot.host);
  of_host.report("host", problems);
  for (const Problem& problem : node.accounts.problems) {
    // A device that hangs has said so already.
    const Device* device = node.snapshot.find_device(problem.subject);
    if (device == nullptr || !device->failure) problems.push_back(problem);
  }
  return problems;
}

}  // namespace verbena
