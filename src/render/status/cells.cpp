#include "render/status/cells.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "derive/ports.hpp"

namespace verbena {

Cell port_state_cell(const Port& port) {
  if (!port.state) return {"unknown", Tone::warning};
  const Tone tone = *port.state == PortState::active ? Tone::good
                    : is_meant_to_work(port)         ? Tone::bad
                                                     : Tone::dim;
  return {std::string(to_string(*port.state)), tone};
}

std::string format_gbps(double gbps) { return fmt::format("{:g} Gb/s", gbps); }

std::string format_address(const IpAddress& address) {
  return address.address + (address.prefix_length ? "/" + std::to_string(*address.prefix_length) : "");
}

std::string_view gid_type_name(const Port& port, GidType type) {
  if (type == GidType::roce_v2) return "RoCE v2";
  return port.link_layer.is(LinkLayer::ethernet) ? "RoCE v1" : "IB";
}

std::string format_amount(CounterUnit unit, std::uint64_t amount) {
  if (unit == CounterUnit::bytes) return format_bytes(amount);
  if (unit == CounterUnit::microseconds)
    return format_duration(from_seconds(std::min(static_cast<double>(amount) / 1e6, 1e9)));
  return std::to_string(amount);
}

std::vector<Problem> status_problems(const Snapshot& snapshot, const Accounts& accounts) {
  std::vector<Problem> problems = find_problems(snapshot);
  for (const Problem& problem : accounts.problems) {
    // A device that hangs has said so already.
    const Device* device = snapshot.find_device(problem.subject);
    if (device == nullptr || !device->failure) problems.push_back(problem);
  }
  return problems;
}

}  // namespace verbena
