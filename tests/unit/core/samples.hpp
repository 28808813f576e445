#pragma once

#include <map>

#include "model/device.hpp"

namespace verbena {

using RawValues = std::map<std::string, Reading<std::uint64_t>>;

inline CounterSample sample_at(double seconds, const RawValues& values) {
  CounterSample sample{.time = MonoTime(from_seconds(seconds))};
  for (const auto& [name, value] : values) sample.counters.edit().push_back({name, value});
  return sample;
}

// Two samples, two seconds apart.
inline Port port_between(const RawValues& before, const RawValues& after) {
  return {.counters = sample_at(12, after), .earlier = sample_at(10, before)};
}

}  // namespace verbena
