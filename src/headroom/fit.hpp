#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headroom/report.hpp"

namespace verbena {

// What a borrower asks for. 0 means that it does not ask.
struct Demand {
  double cpus = 0;
  double transmit_gbps = 0;
  double receive_gbps = 0;
  std::array<std::uint64_t, kLendables.size()> objects{};

  std::uint64_t of(Lendable kind) const { return objects.at(static_cast<std::size_t>(kind)); }
  bool needs_nic() const;
};

// "cpus=8,gbps=50,qps=2000". Also transmit_gbps, receive_gbps, cqs, mrs and pinned (a size).
Result<Demand> parse_demand(std::string_view text);

// A term of the demand that a place does not meet, or is not known to.
struct Shortfall {
  std::string term;  // as in the demand; or idle_cpus, objects, nic or nic_numa_node
  double wanted = 0;
  std::optional<double> available;  // absent if unknown
  std::string limit;                // what bounds it, or why it is unknown
};

enum class FitOutcome : std::uint8_t { fits, unknown, falls_short };
std::string_view to_string(FitOutcome outcome);

// One NUMA node with one port.
struct FitPlace {
  std::optional<unsigned> numa_node;
  CpuSet cpuset;
  std::string device;  // empty if the node has no NIC
  unsigned port = 0;
  std::vector<Shortfall> shortfalls;

  FitOutcome outcome() const;
};

// The best place on each NUMA node, best first. Never empty.
std::vector<FitPlace> find_fit(const HeadroomReport& report, const Demand& demand);

// Up to `count` CPUs of a node for a borrower: none that is busy or the system's, those of the reclaim pool
// and those that no workload owns first, and whole cores together.
CpuSet suggest_cpuset(const CpuHeadroom& cpu, std::size_t node_index, unsigned count);

}  // namespace verbena
