#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.hpp"

namespace verbena::fleet {

// One direction between two nodes on one rail. The numbers index LinkTest's lists.
struct LinkResult {
  std::uint32_t rail = 0;
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::optional<double> bytes_per_second;  // none if the test failed
  std::string note;                        // why it failed, or had to step down from RDMA writes

  bool operator==(const LinkResult&) const = default;
};

// What a pairwise test measured.
struct LinkTest {
  WallTime time;
  std::string transport;  // verbs or tcp
  std::uint64_t size_bytes = 0;
  Duration duration{};  // of each measurement
  std::uint32_t rounds = 0;
  bool sampled = false;  // not every pair was tried
  std::vector<std::string> nodes;
  std::vector<std::string> rails;  // "mlx5_0/1", or "tcp"
  std::vector<LinkResult> results;
  std::vector<Problem> unreachable;  // nodes that took no part

  bool operator==(const LinkTest&) const = default;
};

}  // namespace verbena::fleet
