#pragma once

#include "probe/service.hpp"

// The two ends of each test.
namespace verbena::probe {

Result<Measurement> measure_bandwidth(Connection& connection, const Plan& plan);
Result<> serve_bandwidth(Connection& connection, std::size_t size_bytes);

Result<Measurement> measure_latency(Connection& connection, const Plan& plan);
Result<> serve_latency(Connection& connection, std::size_t size_bytes);

// By nearest rank. `round_trips` is not empty.
Latency one_way_latency(std::vector<Duration> round_trips);

inline bool plan_is_met(const Plan& plan, std::uint64_t count, Duration elapsed) {
  return (plan.count != 0 && count >= plan.count) ||
         (plan.duration != Duration::zero() && elapsed >= plan.duration);
}

}  // namespace verbena::probe
