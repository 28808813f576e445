#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include "collect/npu/hccn_output.hpp"
#include "collect/npu/smi_output.hpp"

namespace verbena::npu {

inline Reply said(std::string out, int exit_status = 0, std::string err = "") {
  return {"tool", {.exit_status = exit_status, .out = std::move(out), .err = std::move(err)}};
}

inline ChipReadings read_as(std::string_view option, const Reply& reply) {
  ChipReadings readings;
  std::ranges::find(hccn_queries(), option, &Query::option)->read(reply, readings);
  return readings;
}

inline Port port_from(std::string_view option, std::string out) {
  return read_as(option, said(std::move(out))).port;
}

inline Reading<std::string> attribute_of(const Port& port, std::string_view name) {
  const Attribute* found = find_attribute(port.attributes, name);
  return found != nullptr ? found->value : Reading<std::string>();
}

inline Reading<double> gauge_of(const Port& port, std::string_view name, std::optional<unsigned> lane = {}) {
  for (const Measurement& measurement : port.measurements) {
    if (measurement.name == name && measurement.lane == lane) return measurement.value;
  }
  return {};
}

inline Reading<std::uint64_t> counter_of(const Port& port, const std::string& key) {
  const Counter* found = port.counters.find("hccn/" + key);
  return found != nullptr ? found->value : Reading<std::uint64_t>();
}

// The physical ids of the chips that have a port.
inline std::vector<unsigned> port_ids(const Listing& listing) {
  std::vector<unsigned> ids;
  for (const ListedChip& chip : listing.chips) {
    if (const auto id = listing.port_id(chip)) ids.push_back(*id);
  }
  return ids;
}

}  // namespace verbena::npu
