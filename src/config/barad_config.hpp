#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/document.hpp"

namespace verbena {

// [barad]: Ascend metrics and the link alarm under the names of Tencent Cloud's host agent.
struct BaradConfig {
  std::string output;  // empty: off
  std::string uuid;    // the instance's id
  std::string vmip;    // and its address
  // For a chip on which no readable process sets HCCL_RDMA_TC.
  std::optional<unsigned> traffic_class;
  std::uint64_t max_bytes = 256 * kMiB;  // 0 for no limit
  bool operator==(const BaradConfig&) const = default;
};

// Relative paths start at `folder`.
Result<> read_barad_config(const Node& table, const std::string& folder, BaradConfig& config);

}  // namespace verbena
