#include "render/status/cells.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"

namespace verbena {

Cell port_state_cell(const PortView& view) {
  if (!view.state) return {"unknown", Tone::warning};
  return {std::string(to_string(*view.state)), !view.is_watched() ? Tone::dim
                                               : view.is_active() ? Tone::good
                                                                  : Tone::bad};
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

}  // namespace verbena
